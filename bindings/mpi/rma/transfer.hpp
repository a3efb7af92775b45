// An operation or a step of synchronization, on its way to a target whose memory is not mapped.
#pragma once

#include <array>
#include <memory>

#include "bindings/mpi/rma/protocol.hpp"
#include "bindings/mpi/rma/runs.hpp"

namespace ringrun::detail::mpi::rma {

// The program may free a datatype while an operation uses it.
struct OwningCursor {
  explicit OwningCursor(const Buffer& buffer)
      : type(*buffer.type), cursor(*buffer.type, static_cast<MPI_Count>(buffer.count)) {}

  Ref<Datatype> type;
  TypeCursor cursor;
};

// A position in a buffer of the origin's.
class BufferWalk {
 public:
  BufferWalk() = default;
  BufferWalk(const void* data) : place_(displace(data, 0)) {}
  explicit BufferWalk(const Buffer& buffer)
      : place_(buffer.is_one_run() ? buffer.first_byte() : displace(buffer.origin, 0)),
        typed_(buffer.is_one_run() ? nullptr : std::make_unique<OwningCursor>(buffer)) {}

  // Null unless the buffer is one run.
  std::byte* next_byte() const { return typed_ ? nullptr : place_; }
  void skip(std::size_t bytes) {
    if (typed_) return typed_->cursor.seek(typed_->cursor.position_bytes() + MPI_Count(bytes));
    place_ += bytes;
  }
  void pack(std::byte* packed, std::size_t bytes) {
    if (typed_) return typed_->cursor.pack(place_, packed, bytes);
    copy_data(packed, place_, bytes);
    place_ += bytes;
  }
  // The bytes may be in their place already.
  void unpack(const std::byte* packed, std::size_t bytes) {
    if (typed_) return typed_->cursor.unpack(packed, bytes, place_);
    if (packed != place_) copy_data(place_, packed, bytes);
    place_ += bytes;
  }

 private:
  std::byte* place_ = nullptr;  // the next byte of one run, or else the buffer's origin
  std::unique_ptr<OwningCursor> typed_;
};

struct Transfer {
  Verb verb = Verb::flush;
  std::uint16_t detail = 0;
  bool has_source = false;
  std::size_t element_bytes = 1;  // a frame has whole elements
  std::size_t unsent_bytes = 0;
  MPI_Count offset_bytes = 0;            // of the next byte, or of the origin of `layout`
  std::unique_ptr<OwningCursor> layout;  // at the target, unless that is one run
  BufferWalk source;
  BufferWalk result;
  std::array<std::byte, 2 * kMostComparedBytes> compared{};

  // The channel sets these.
  bool goes_by_rdma = false;
  std::size_t unanswered_bytes = 0;
  std::uint64_t follows = 0;  // so many transfers must have ended before it is sent
  std::uint64_t ticket = 0;   // the link's, for the last of its bytes
};

}  // namespace ringrun::detail::mpi::rma
