// The predefined operators. Where the C API lacks a kernel, an accumulator becomes one of its own.
#include <fmt/format.h>

#include <map>
#include <mutex>

#include "bindings/mpi/operators/accumulate.hpp"
#include "bindings/mpi/operators/op.hpp"
#include "collectives/mpi_names.hpp"

namespace ringrun::detail::mpi {
namespace {

struct PredefinedOp {
  MPI_Op handle;
  const char* name;
  ringrun_op native = -1;
};

std::array<PredefinedOp, 14> predefined_ops() {
  return {{{MPI_SUM, "MPI_SUM", RINGRUN_SUM},
           {MPI_PROD, "MPI_PROD", RINGRUN_PRODUCT},
           {MPI_MIN, "MPI_MIN", RINGRUN_MIN},
           {MPI_MAX, "MPI_MAX", RINGRUN_MAX},
           {MPI_BAND, "MPI_BAND", RINGRUN_BIT_AND},
           {MPI_BOR, "MPI_BOR", RINGRUN_BIT_OR},
           {MPI_BXOR, "MPI_BXOR", RINGRUN_BIT_XOR},
           {MPI_LAND, "MPI_LAND", RINGRUN_LOGICAL_AND},
           {MPI_LOR, "MPI_LOR", RINGRUN_LOGICAL_OR},
           {MPI_LXOR, "MPI_LXOR", RINGRUN_LOGICAL_XOR},
           {MPI_MINLOC, "MPI_MINLOC"},
           {MPI_MAXLOC, "MPI_MAXLOC"},
           {MPI_REPLACE, "MPI_REPLACE"},
           {MPI_NO_OP, "MPI_NO_OP"}}};
}

// Ranks compare the operator's name, so types that share a kernel must get the same one.
std::string describe_number(const Datatype& number) {
  for (const Datatype* first : predefined_types) {
    if (first != nullptr && first->family == number.family && first->size == number.size) {
      return std::string(name_of(first->native.mpi_type));
    }
  }
  return {};
}

std::string describe_operands(const Datatype& basic) {
  if (basic.family != Family::pair) return describe_number(basic);
  return fmt::format("{}, {}", describe_number(*basic.members.front().type),
                     describe_number(*basic.members.back().type));
}

void run_accumulator(const void* left, void* right, std::size_t count, void* accumulator) {
  reinterpret_cast<Accumulator>(accumulator)(static_cast<const std::byte*>(left),
                                             static_cast<std::byte*>(right), count);
}

ringrun_op registered_operator(MPI_Op op, const Datatype& basic) {
  const Accumulator kernel = accumulator_of(op, basic);
  static std::mutex mutex;
  static auto& registered = *new std::map<std::pair<MPI_Op, MPI_Datatype>, ringrun_op>;
  const std::lock_guard lock(mutex);
  const auto found = registered.find({op, basic.basic});
  if (found != registered.end()) return found->second;
  const std::string name = fmt::format("{}({})", operator_name(op), describe_operands(basic));
  ringrun_op native = 0;
  check(ringrun_op_create(name.c_str(), run_accumulator, reinterpret_cast<void*>(kernel),
                          basic.size, 1, &native));
  registered.emplace(std::pair(op, basic.basic), native);
  return native;
}

}  // namespace

const std::array<ringrun_op, kPredefinedOpSlots> native_operators = [] {
  std::array<ringrun_op, kPredefinedOpSlots> table{};
  for (const PredefinedOp& op : predefined_ops()) table[operator_slot(op.handle)] = op.native;
  return table;
}();

const char* operator_name(MPI_Op op) {
  for (const PredefinedOp& known : predefined_ops()) {
    if (known.handle == op) return known.name;
  }
  fail_handle(Kind::op);
}

const Datatype* operand_type(MPI_Op op, const Datatype& type) {
  if (op == MPI_REPLACE || op == MPI_NO_OP) {
    fail(MPI_ERR_OP, fmt::format("{} is only for one-sided calls", operator_name(op)));
  }
  if (type.size == 0) return nullptr;
  if (type.basic == MPI_DATATYPE_NULL) {
    fail(MPI_ERR_OP,
         fmt::format("{} cannot reduce a mixture of types; use MPI_Op_create", operator_name(op)));
  }
  return &type_of(type.basic);
}

Reduction predefined_reduction(MPI_Op op, const Datatype& type) {
  const Datatype* basic = operand_type(op, type);
  if (basic == nullptr) return {RINGRUN_U8, RINGRUN_SUM, 0};
  return {RINGRUN_CUSTOM, registered_operator(op, *basic),
          static_cast<std::size_t>(type.size / basic->size), basic->native.mpi_type};
}

}  // namespace ringrun::detail::mpi
