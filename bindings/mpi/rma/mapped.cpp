#include "bindings/mpi/rma/mapped.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "bindings/mpi/datatypes/buffer_cursor.hpp"

namespace ringrun::detail::mpi::rma {
namespace {

// Others wait for the UpdateLock no longer than a piece takes.
constexpr std::size_t kPieceBytes = 8192;

// The pieces of a buffer of the origin's in packed form: in place if it is one run of host
// memory.
class PackedPieces {
 public:
  explicit PackedPieces(const Buffer* buffer) {
    if (buffer == nullptr) return;
    if (!buffer->is_one_run() || buffer->is_on_gpu()) cursor_.emplace(*buffer);
    next_ = cursor_ ? copy_.data() : buffer->first_byte();
  }

  std::byte* place() const { return next_; }  // null if there is no buffer
  const std::byte* read(std::size_t bytes) {
    if (!cursor_) return pass(bytes);
    cursor_->pack(next_, bytes);
    return next_;
  }
  // Once place() has the bytes.
  void write(std::size_t bytes) {
    if (cursor_) return cursor_->unpack(next_, bytes);
    pass(bytes);
  }
  void finish() {
    if (cursor_) cursor_->finish();
  }

 private:
  std::byte* pass(std::size_t bytes) {
    return next_ != nullptr ? std::exchange(next_, next_ + bytes) : nullptr;
  }

  std::byte* next_ = nullptr;
  std::optional<BufferCursor> cursor_;
  std::array<std::byte, kPieceBytes> copy_;
};

}  // namespace

void accumulate_mapped(const Operation& operation, const Update& update, const Buffer& memory,
                       std::size_t bytes, Control& control, int world_rank) {
  PackedPieces source(operation.source);
  PackedPieces result(operation.result);
  std::array<std::byte, kPieceBytes> scratch;
  const auto apply = [&](const Piece& piece) {
    const std::byte* const operand = source.read(piece.bytes);
    {
      const UpdateLock lock(control, world_rank);
      piece.accumulate(update, operand, result.place(), scratch.data());
    }
    result.write(piece.bytes);
  };

  if (memory.is_one_run()) {
    const std::size_t most_bytes = kPieceBytes / update.element_bytes * update.element_bytes;
    for (std::size_t done = 0; done < bytes; done += most_bytes) {
      const std::size_t piece_bytes = std::min(bytes - done, most_bytes);
      const Runs run{static_cast<MPI_Count>(done), static_cast<MPI_Count>(piece_bytes), 1, 0};
      apply({memory.first_byte(), {&run, 1}, piece_bytes});
    }
    return result.finish();
  }
  TypeCursor cursor(*memory.type, static_cast<MPI_Count>(memory.count));
  RunList list;
  for (std::size_t done = 0; done < bytes; done += list.data_bytes()) {
    list.take(cursor, 0, bytes - done, update.element_bytes, kPieceBytes);
    apply({displace(memory.origin, 0), list.runs(), list.data_bytes()});
  }
  result.finish();
}

}  // namespace ringrun::detail::mpi::rma
