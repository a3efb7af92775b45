// Operators from MPI_Op_create. The C API combines packed elements, and the program's function
// expects them as its datatype lays them out.
#include <algorithm>
#include <climits>
#include <cstdlib>
#include <mutex>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/operators/api.hpp"
#include "bindings/mpi/operators/op.hpp"

namespace ringrun::detail::mpi {
namespace {

struct RunningOperator {
  RunningOperator() { environment.running_operators.fetch_add(1, std::memory_order_relaxed); }
  RunningOperator(const RunningOperator&) = delete;
  RunningOperator& operator=(const RunningOperator&) = delete;
  ~RunningOperator() { environment.running_operators.fetch_sub(1, std::memory_order_relaxed); }
};

struct UserFunction {
  MPI_User_function* narrow = nullptr;
  MPI_User_function_c* wide = nullptr;

  void operator()(const void* left, void* right, int count, MPI_Datatype type) const {
    MPI_Count wide_count = count;
    if (narrow != nullptr) return narrow(const_cast<void*>(left), right, &count, &type);
    wide(const_cast<void*>(left), right, &wide_count, &type);
  }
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
    memory_.resize(high - start);
    origin_ = displace(memory_.data(), -start);
  }

  std::byte* origin() const { return origin_; }

 private:
  std::vector<std::byte> memory_;
  std::byte* origin_;
};

// A function and a datatype, as one operator of the C API.
class BoundOp {
 public:
  BoundOp(UserFunction function, bool commutative, MPI_Datatype handle)
      : function_(function), handle_(handle), type_(type_of(handle)) {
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
    if (op.type_->dense && aligned && count <= INT_MAX) {
      const MPI_Count shift = -op.type_->true_lower_bound;
      op.function_(displace(left, shift), displace(right, shift), static_cast<int>(count),
                   op.handle_);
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
    const Unpacked left_copy(type, batch);
    const Unpacked right_copy(type, batch);
    for (std::size_t done = 0; done < count; done += batch) {
      const std::size_t elements = std::min(batch, count - done);
      const std::size_t offset = done * type.size;
      const std::size_t bytes = elements * type.size;
      unpack(left + offset, bytes, left_copy.origin(), type);
      unpack(right + offset, bytes, right_copy.origin(), type);
      function_(left_copy.origin(), right_copy.origin(), static_cast<int>(elements), handle_);
      pack(right_copy.origin(), type, right + offset, bytes);
    }
  }

  UserFunction function_;
  MPI_Datatype handle_;
  Ref<Datatype> type_;  // keeps the handle from being reused
  ringrun_op native_ = 0;
};

struct UserOp : Object<Kind::op> {
  UserFunction function;
  bool commutative = false;
  std::mutex mutex;
  std::shared_ptr<const BoundOp> latest;  // an operator is nearly always used with one type
};

void create_op(UserFunction function, int commute, MPI_Op& result) {
  if (function.narrow == nullptr && function.wide == nullptr) fail_null("the function");
  const auto op = Ref<UserOp>::create();
  op->function = function;
  op->commutative = commute != 0;
  op.publish(result);
}

}  // namespace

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
  create_op({.narrow = function}, commute, op);
}

void api::Op_create_c(MPI_User_function_c* function, int commute, MPI_Op& op) {
  create_op({.wide = function}, commute, op);
}

void api::Op_commutative(MPI_Op op, int& commute) {
  commute = operator_bit(op) > 1 || object_of<UserOp>(op).commutative;
}

void api::Op_free(MPI_Op& op) { free_handle<UserOp>(op, MPI_OP_NULL); }

void api::Reduce_local(const void* inbuf, void* inoutbuf, MPI_Count count, MPI_Datatype type,
                       MPI_Op op) {
  const Buffer left = buffer_of(inbuf, count, type);
  const Buffer right = buffer_of(inoutbuf, count, type);
  PackStaging staging;
  const Reduction reduction = reduction_of(op, type, staging);
  std::byte* result = staging.output(right);
  if (!right.is_one_run()) right.pack_into(result);
  check(ringrun_reduce_local(staging.input(left), result, right.count * reduction.per_element,
                             reduction.type, reduction.op));
  staging.deliver();
}

}  // namespace ringrun::detail::mpi
