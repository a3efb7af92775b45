// An operation or a step of synchronization, on its way to a target whose memory is not mapped.
#pragma once

#include <array>
#include <memory>

#include "bindings/mpi/datatypes/buffer_cursor.hpp"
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
      : place_(buffer.first_byte()),
        typed_(buffer.is_one_run() && !buffer.is_on_gpu()
                   ? nullptr
                   : std::make_unique<BufferCursor>(buffer)) {}

  // Null unless the buffer is one run of host memory.
  std::byte* next_byte() const { return typed_ ? nullptr : place_; }
  void skip(std::size_t bytes) {
    if (typed_) return typed_->skip(bytes);
    place_ += bytes;
  }
  void pack(std::byte* packed, std::size_t bytes) {
    if (typed_) return typed_->pack(packed, bytes);
    copy_data(packed, place_, bytes);
    place_ += bytes;
  }
  // The bytes may be in their place already.
  void unpack(const std::byte* packed, std::size_t bytes) {
    if (typed_) return typed_->unpack(packed, bytes);
    if (packed != place_) copy_data(place_, packed, bytes);
    place_ += bytes;
  }
  // After the last unpack().
  void finish() {
    if (typed_) typed_->finish();
  }

 private:
  std::byte* place_ = nullptr;  // the next byte, unless there is a cursor
  std::unique_ptr<BufferCursor> typed_;
};

using ComparedValues = std::array<std::byte, 2 * kMostComparedBytes>;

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
  ComparedValues compared{};

  // The channel sets these.
  bool goes_by_rdma = false;
  std::size_t unanswered_bytes = 0;
  std::uint64_t follows = 0;  // so many transfers must have ended before it is sent
  std::uint64_t ticket = 0;   // the link's, for the last of its bytes
};

}  // namespace ringrun::detail::mpi::rma
