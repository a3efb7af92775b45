// The predefined operators, with kernels for the types that the C API lacks.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <map>
#include <mutex>

#include "bindings/mpi/operators/op.hpp"
#include "collectives/mpi_names.hpp"

namespace ringrun::detail::mpi {
namespace {

// Elements are packed, and so may be misaligned.
template <typename Value>
Value load_packed(const void* elements, MPI_Count offset_bytes) {
  Value value;
  std::memcpy(&value, displace(elements, offset_bytes), sizeof value);
  return value;
}

template <typename Value, typename Operator>
void reduce_elements(const void* left, void* right, std::size_t count, void* /*context*/) {
  for (std::size_t at = 0; at < count * sizeof(Value); at += sizeof(Value)) {
    const Value result = Operator{}(load_packed<Value>(left, at), load_packed<Value>(right, at));
    std::memcpy(displace(right, at), &result, sizeof result);
  }
}

// As in the C API's kernels, a NaN wins, and -0 is below +0.
template <bool kLeast>
struct Extreme {
  long double operator()(long double left, long double right) const {
    if (std::isnan(left) || std::isnan(right)) return left + right;
    const bool left_is_less = left == right ? std::signbit(left) : left < right;
    return left_is_less == kLeast ? left : right;
  }
};

template <typename Value, typename Index, bool kLeast>
void locate_extreme(const void* left, void* right, std::size_t count, void* /*context*/) {
  constexpr std::size_t kBytes = sizeof(Value) + sizeof(Index);
  for (std::size_t at = 0; at < count * kBytes; at += kBytes) {
    const auto candidate = load_packed<Value>(left, at);
    const auto held = load_packed<Value>(right, at);
    const bool candidate_is_nan = std::isnan(candidate);
    const bool tie = candidate == held || (candidate_is_nan && std::isnan(held));
    const bool wins = tie ? load_packed<Index>(left, at + sizeof(Value)) <
                                load_packed<Index>(right, at + sizeof(Value))
                          : candidate_is_nan || (kLeast ? candidate < held : candidate > held);
    if (wins) std::memcpy(displace(right, at), displace(left, at), kBytes);
  }
}

template <typename Value, typename Index = int>
ringrun_combine pair_kernel(MPI_Op op) {
  if (op == MPI_MINLOC) return locate_extreme<Value, Index, true>;
  return op == MPI_MAXLOC ? locate_extreme<Value, Index, false> : nullptr;
}

template <typename Value>
ringrun_combine sum_or_product_kernel(MPI_Op op) {
  if (op == MPI_SUM) return reduce_elements<Value, std::plus<>>;
  return op == MPI_PROD ? reduce_elements<Value, std::multiplies<>> : nullptr;
}

ringrun_combine find_kernel(MPI_Op op, const Datatype& basic) {
  const MPI_Datatype type = basic.basic;
  if (type == MPI_FLOAT_INT) return pair_kernel<float>(op);
  if (type == MPI_DOUBLE_INT) return pair_kernel<double>(op);
  if (type == MPI_LONG_DOUBLE_INT) return pair_kernel<long double>(op);
  if (type == MPI_SHORT_INT) return pair_kernel<short>(op);
  if (type == MPI_2INT || type == MPI_2INTEGER) return pair_kernel<int>(op);
  if (type == MPI_LONG_INT) return pair_kernel<long>(op);
  if (type == MPI_2REAL) return pair_kernel<float, float>(op);
  if (type == MPI_2DOUBLE_PRECISION) return pair_kernel<double, double>(op);
  if (type == MPI_LONG_DOUBLE) {
    if (op == MPI_MIN) return reduce_elements<long double, Extreme<true>>;
    if (op == MPI_MAX) return reduce_elements<long double, Extreme<false>>;
    return sum_or_product_kernel<long double>(op);
  }
  if (type == MPI_C_LONG_DOUBLE_COMPLEX || type == MPI_CXX_LONG_DOUBLE_COMPLEX) {
    return sum_or_product_kernel<std::complex<long double>>(op);
  }
  const bool is_complex = basic.native.count == 2;
  if (is_complex && basic.native.type == RINGRUN_F32)
    return sum_or_product_kernel<std::complex<float>>(op);
  if (is_complex && basic.native.type == RINGRUN_F64)
    return sum_or_product_kernel<std::complex<double>>(op);
  return nullptr;
}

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

std::string operator_name(MPI_Op op) {
  for (const PredefinedOp& known : predefined_ops()) {
    if (known.handle == op) return known.name;
  }
  fail_handle(Kind::op);
}

}  // namespace

const std::array<ringrun_op, kPredefinedOpSlots> native_operators = [] {
  std::array<ringrun_op, kPredefinedOpSlots> table{};
  for (const PredefinedOp& op : predefined_ops()) table[operator_slot(op.handle)] = op.native;
  return table;
}();

Reduction predefined_reduction(MPI_Op op, const Datatype& type) {
  if (type.size == 0) return {RINGRUN_U8, RINGRUN_SUM, 0};
  if (type.basic == MPI_DATATYPE_NULL) {
    fail(MPI_ERR_OP, operator_name(op) + " cannot reduce a mixture of types; use MPI_Op_create");
  }
  const Datatype& basic = type_of(type.basic);
  const ringrun_combine kernel = find_kernel(op, basic);
  if (kernel == nullptr) {
    fail(MPI_ERR_OP, fmt::format("{} is not defined for {}", operator_name(op), basic.name));
  }

  static std::mutex mutex;
  static auto& registered = *new std::map<std::pair<MPI_Op, MPI_Datatype>, ringrun_op>;
  const std::lock_guard lock(mutex);
  auto found = registered.find({op, type.basic});
  if (found == registered.end()) {
    // Ranks compare the name, so types that share a kernel get the same one.
    const Datatype* first = *std::ranges::find_if(predefined_types, [&](const Datatype* other) {
      return other != nullptr && find_kernel(op, *other) == kernel;
    });
    const std::string name =
        fmt::format("{}({})", operator_name(op), name_of(first->native.mpi_type));
    ringrun_op native = 0;
    check(ringrun_op_create(name.c_str(), kernel, nullptr, basic.size, 1, &native));
    found = registered.emplace(std::pair(op, type.basic), native).first;
  }
  return {RINGRUN_CUSTOM, found->second, static_cast<std::size_t>(type.size / basic.size),
          basic.native.mpi_type};
}

}  // namespace ringrun::detail::mpi
