// Operators from MPI_Op_create. The C API combines packed elements, and the program's function
// expects them as its datatype lays them out.
#include <algorithm>
#include <climits>
#include <cstdlib>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/operators/accumulate.hpp"
#include "bindings/mpi/operators/api.hpp"
#include "bindings/mpi/operators/op.hpp"
#include "bindings/mpi/operators/user_op.hpp"

namespace ringrun::detail::mpi {
namespace {

struct RunningOperator {
  RunningOperator() { environment.running_operators.fetch_add(1, std::memory_order_relaxed); }
  RunningOperator(const RunningOperator&) = delete;
  RunningOperator& operator=(const RunningOperator&) = delete;
  ~RunningOperator() { environment.running_operators.fetch_sub(1, std::memory_order_relaxed); }
};

// Room for some elements in their own layout and alignment.
class Unpacked {
 public:
  Unpacked(const Datatype& type, std::size_t count) {
    const MPI_Count reach = static_cast<MPI_Count>(count - 1) * type.extent;
    // A function may assign whole structs, so the padding within the extent must exist too.
    const MPI_Count low =
        std::min(type.true_lower_bound, type.lower_bound) + std::min(reach, MPI_Count{0});
    const MPI_Count high =
        std::max(type.true_lower_bound + type.true_extent, type.lower_bound + type.extent) +
        std::max(reach, MPI_Count{0});
    const MPI_Count start = low & -MPI_Count{alignof(std::max_align_t)};
    // It is not cleared, so the gaps of a sparse type cost no pages.
    if (high - start > std::ssize(in_place_)) {
      on_heap_ = std::make_unique_for_overwrite<std::byte[]>(high - start);
    }
    origin_ = displace(on_heap_ != nullptr ? on_heap_.get() : in_place_.data(), -start);
  }
  Unpacked(const Unpacked&) = delete;
  Unpacked& operator=(const Unpacked&) = delete;

  std::byte* origin() const { return origin_; }

 private:
  alignas(std::max_align_t) std::array<std::byte, 1024> in_place_;
  std::unique_ptr<std::byte[]> on_heap_;
  std::byte* origin_;
};

void create_op(UserFunction function, int commute, MPI_Op& result) {
  const auto op = Ref<UserOp>::create();
  op->function = std::make_shared<UserFunction>(std::move(function));
  op->commutative = commute != 0;
  op.publish(result);
}

}  // namespace

// A function and a datatype, as one operator of the C API.
class BoundOp {
 public:
  BoundOp(std::shared_ptr<const UserFunction> function, bool commutative, MPI_Datatype handle)
      : function_(std::move(function)), handle_(handle), type_(type_of(handle)) {
    const char* name = commutative ? "user-defined" : "user-defined, not commutative";
    check(ringrun_op_create(name, combine, this, type_->size, commutative, &native_));
  }
  BoundOp(const BoundOp&) = delete;
  BoundOp& operator=(const BoundOp&) = delete;
  ~BoundOp() { ringrun_op_free(native_); }

  MPI_Datatype handle() const { return handle_; }
  ringrun_op native() const { return native_; }

 private:
  static constexpr MPI_Count kBatchBytes = 32 * 1024;

  static void combine(const void* left, void* right, std::size_t count, void* context) {
    const RunningOperator running;
    const auto& op = *static_cast<const BoundOp*>(context);
    const bool aligned = (number_of(left) | number_of(right)) % op.type_->alignment == 0;
    if (op.type_->dense && aligned) {
      const MPI_Count shift = -op.type_->true_lower_bound;
      (*op.function_)(displace(left, shift), displace(right, shift), count, op.handle_);
    } else if (count > 0) {
      op.combine_unpacked(displace(left, 0), displace(right, 0), count);
    }
  }

  void combine_unpacked(const std::byte* left, std::byte* right, std::size_t count) const {
    const Datatype& type = *type_;
    const MPI_Count spacing = std::max(std::abs(type.extent), type.size);
    // Elements that interleave, such as columns, could overlap in a batch, so they go one at a
    // time.
    const bool interleaved = std::abs(type.extent) < type.true_extent;
    const std::size_t batch =
        interleaved ? 1 : std::clamp<std::size_t>(kBatchBytes / spacing, 1, count);
    Unpacked left_copy(type, batch);
    Unpacked right_copy(type, batch);
    for (std::size_t done = 0; done < count; done += batch) {
      const std::size_t elements = std::min(batch, count - done);
      const std::size_t offset = done * type.size;
      const std::size_t bytes = elements * type.size;
      unpack(left + offset, bytes, left_copy.origin(), type);
      unpack(right + offset, bytes, right_copy.origin(), type);
      (*function_)(left_copy.origin(), right_copy.origin(), elements, handle_);
      pack(right_copy.origin(), type, right + offset, bytes);
    }
  }

  std::shared_ptr<const UserFunction> function_;
  MPI_Datatype handle_;
  Ref<Datatype> type_;  // keeps the handle from being reused
  ringrun_op native_ = 0;
};

void UserFunction::operator()(const void* left, void* right, MPI_Count count,
                              MPI_Datatype type) const {
  if (with_state != nullptr) return with_state(displace(left, 0), right, count, type, state.get());
  if (wide != nullptr) return wide(displace(left, 0), right, &count, &type);
  const MPI_Count extent = type_of(type).extent;
  for (MPI_Count done = 0; done < count; done += INT_MAX) {
    int elements = static_cast<int>(std::min<MPI_Count>(count - done, INT_MAX));
    MPI_Datatype handle = type;  // the function may change both
    narrow(displace(left, done * extent), displace(right, done * extent), &elements, &handle);
  }
}

Reduction user_reduction(MPI_Op handle, MPI_Datatype type, PackStaging& staging) {
  auto& op = object_of<UserOp>(handle);
  if (type_of(type).size == 0) return {RINGRUN_U8, RINGRUN_SUM, 0};
  const std::lock_guard lock(op.mutex);
  if (op.latest == nullptr || op.latest->handle() != type) {
    op.latest = std::make_shared<BoundOp>(op.function, op.commutative, type);
  }
  staging.hold(op.latest);
  return {RINGRUN_CUSTOM, op.latest->native(), 1};
}

void api::Op_create(MPI_User_function* function, int commute, MPI_Op& op) {
  create_op({.narrow = &required(function, "the function")}, commute, op);
}

void api::Op_create_c(MPI_User_function_c* function, int commute, MPI_Op& op) {
  create_op({.wide = &required(function, "the function")}, commute, op);
}

void api::Op_create_x(MPIX_User_function_x* function, MPIX_Destructor_function* destructor,
                      int commute, void* state, MPI_Op& op) {
  create_op({.with_state = &required(function, "the function"), .state = {state, destructor}},
            commute, op);
}

void api::Op_commutative(MPI_Op op, int& commute) {
  if (!is_predefined_operator(op)) {
    commute = object_of<UserOp>(op).commutative;
    return;
  }
  operator_name(op);  // fails for a gap between the handles
  commute = op != MPI_REPLACE && op != MPI_NO_OP;
}

void api::Op_free(MPI_Op& op) { free_handle<UserOp>(op, MPI_OP_NULL); }

}  // namespace ringrun::detail::mpi
