// MPI_Reduce_local works on the program's buffers, with no whole copy of either.
#include <algorithm>

#include "bindings/mpi/datatypes/buffer_cursor.hpp"
#include "bindings/mpi/operators/accumulate.hpp"
#include "bindings/mpi/operators/api.hpp"
#include "bindings/mpi/operators/op.hpp"
#include "bindings/mpi/operators/user_op.hpp"
#include "runtime/operators.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr MPI_Count kLocalPieceBytes = 4096;

void accumulate_in_pieces(const Buffer& in, const Buffer& inout, Accumulator accumulate,
                          MPI_Count number_bytes) {
  alignas(64) std::byte left[kLocalPieceBytes];
  alignas(64) std::byte right[kLocalPieceBytes];
  TypeCursor cursor(*in.type, in.count);
  while (cursor.remaining_bytes() > 0) {
    const MPI_Count numbers = std::min(cursor.remaining_bytes(), kLocalPieceBytes) / number_bytes;
    const MPI_Count bytes = numbers * number_bytes;
    TypeCursor(cursor).pack(in.origin, left, bytes);
    TypeCursor(cursor).pack(inout.origin, right, bytes);
    accumulate(left, right, numbers);
    cursor.unpack(right, bytes, const_cast<void*>(inout.origin));
  }
}

// `combine` gets packed copies of whole units in host memory, and their number.
template <typename Combine>
void combine_through_host(const Buffer& in, const Buffer& inout, std::size_t unit_bytes,
                          Combine combine) {
  const std::size_t most_bytes =
      std::max<std::size_t>(gpu::kPieceBytes / unit_bytes, 1) * unit_bytes;
  std::vector<std::byte> left(std::min(in.bytes, most_bytes));
  std::vector<std::byte> right(left.size());
  BufferCursor operand(in);
  BufferCursor before(inout);
  BufferCursor after(inout);
  for (std::size_t done = 0; done < in.bytes; done += most_bytes) {
    const std::size_t bytes = std::min(most_bytes, in.bytes - done);
    operand.pack(left.data(), bytes);
    before.pack(right.data(), bytes);
    combine(left.data(), right.data(), bytes / unit_bytes);
    after.unpack(right.data(), bytes);
  }
  after.finish();
}

void reduce_through_host(const Buffer& in, const Buffer& inout, MPI_Datatype type, MPI_Op op) {
  if (is_predefined_operator(op)) {
    const Datatype& basic = *operand_type(op, *in.type);
    return combine_through_host(in, inout, basic.size, accumulator_of(op, basic));
  }
  PackStaging held;
  const Reduction reduction = user_reduction(op, type, held);
  const Reducer& reducer = find_reducer(reduction.type, reduction.op);
  combine_through_host(in, inout, reducer.element_bytes,
                       [&](const std::byte* left, std::byte* right, std::size_t count) {
                         reducer.combine(left, right, count, reducer.context);
                       });
}

}  // namespace

void api::Reduce_local(const void* inbuf, void* inoutbuf, MPI_Count count, MPI_Datatype type,
                       MPI_Op op) {
  const Buffer in = buffer_of(inbuf, count, type);
  const Buffer inout = buffer_of(inoutbuf, count, type);
  if (inbuf == inoutbuf && in.bytes > 0) fail(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same");
  if (gpu::may_have_driver() && (in.is_on_gpu() || inout.is_on_gpu())) [[unlikely]] {
    return reduce_through_host(in, inout, type, op);
  }
  if (!is_predefined_operator(op)) {
    const UserFunction& function = *object_of<UserOp>(op).function;
    if (in.bytes > 0) function(inbuf, inoutbuf, count, type);
    return;
  }
  const Datatype* basic = operand_type(op, *in.type);
  if (basic == nullptr) return;
  const Accumulator accumulate = accumulator_of(op, *basic);
  if (in.is_one_run()) {
    accumulate(in.first_byte(), inout.first_byte(), in.bytes / basic->size);
  } else {
    accumulate_in_pieces(in, inout, accumulate, basic->size);
  }
}

}  // namespace ringrun::detail::mpi
