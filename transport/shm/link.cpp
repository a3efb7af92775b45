#include "transport/shm/link.hpp"

#include <fmt/format.h>
#include <sys/uio.h>

#include <chrono>
#include <cstring>
#include <system_error>
#include <thread>

#include "base/processor.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kLineBytes = 64;
// A zero-copy send makes the sender wait for the reader, which pays only from this size on.
constexpr std::size_t kLeastZeroCopyBytes = (64 << 10) + 1;

template <typename Value>
Value carried(const Ring::Cell& cell) {
  Value value;
  std::memcpy(&value, cell.payload, sizeof value);
  return value;
}

}  // namespace

ShmLink::ShmLink(ShmTransport& transport, int peer_local_rank, int peer_rank)
    : Link(Ring::kMaxFrameBytes),
      transport_(transport),
      peer_local_rank_(peer_local_rank),
      peer_rank_(peer_rank),
      out_mapping_(transport.segment().map(
          transport.segment().ring(transport.local_rank(), peer_local_rank))),
      in_mapping_(transport.segment().map(
          transport.segment().ring(peer_local_rank, transport.local_rank()))),
      out_(*reinterpret_cast<Ring*>(out_mapping_.data())),
      in_(*reinterpret_cast<Ring*>(in_mapping_.data())) {
  // A container may forbid cross-memory reads or have its own process ids, so try one to find out.
  const LocalRankState& peer = transport.segment().state_of(peer_local_rank);
  std::uint64_t token = 0;
  const bool readable = read_peers_memory(&token, peer.token_address, sizeof token) == 0;
  in_.reads_senders_memory.store(readable && token == peer.token, std::memory_order_relaxed);
}

bool ShmLink::has_room(std::uint64_t data_end) const noexcept {
  return sent_ - known_released_ < Ring::kCells && data_end - data_released_ <= Ring::kDataBytes;
}

void ShmLink::catch_up() noexcept {
  const std::uint64_t released = out_.released.load(std::memory_order_acquire);  // see release()
  for (; known_released_ < released; ++known_released_) {
    const InFlight& frame = in_flight_[known_released_ % Ring::kCells];
    data_released_ = frame.data_end;
    zero_copy_ended_ += frame.is_zero_copy ? 1 : 0;
  }
}

bool ShmLink::poll_zero_copy_sends() {
  if (drained()) return false;
  const std::uint64_t before = zero_copy_ended_;
  catch_up();
  if (!drained()) transport_.watch_zero_copy_sends();
  return zero_copy_ended_ != before;
}

void ShmLink::close() noexcept {
  catch_up();
  if (drained()) return;
  transport_.heap().unshare();
  out_.has_sender_withdrawn = true;
  // A reader that is stopped or dead never clears its flag, but it is not copying either.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (out_.is_reading && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

std::byte* ShmLink::reserve(std::size_t payload_bytes) {
  const std::size_t data_bytes = payload_bytes <= Ring::kInlineBytes ? 0 : payload_bytes;
  const std::uint64_t start = Ring::place(data_written_, data_bytes);
  if (!has_room(start + data_bytes)) {
    catch_up();
    if (!has_room(start + data_bytes)) return nullptr;
  }
  // Stores fetch their cache lines one at a time, so prefetch all of a short frame's together.
  if (data_bytes != 0 && data_bytes <= kPrefetchedBytes) {
    prefetch_for_writing(out_.data + start % Ring::kDataBytes, data_bytes);
    prefetch_for_writing(&next_out());
  }
  return data_bytes == 0 ? next_out().payload : out_.data + start % Ring::kDataBytes;
}

void ShmLink::commit(const FrameHeader& header, std::size_t payload_bytes) {
  if (payload_bytes > Ring::kInlineBytes) {
    data_written_ = Ring::place(data_written_, payload_bytes) + round_up(payload_bytes, kLineBytes);
  }
  publish(header, payload_bytes, Ring::PayloadLocation::attached);
}

void ShmLink::publish(const FrameHeader& header, std::size_t payload_bytes,
                      Ring::PayloadLocation location) {
  in_flight_[sent_ % Ring::kCells] = {data_written_, location != Ring::PayloadLocation::attached};
  Ring::Cell& cell = next_out();
  cell.location = location;
  cell.payload_bytes = static_cast<std::uint32_t>(payload_bytes);
  cell.header = header;
  cell.flag.store(static_cast<std::uint16_t>(++sent_), std::memory_order_release);  // see peek()
  // The reader is polling the next cell, so prefetch the one after it, in case a burst follows.
  prefetch_for_writing(&out_.cells[(sent_ + 1) % Ring::kCells]);
  transport_.published_to({&peer_local_rank_, 1});
}

// The reader sees such a payload where it lies, so it must be aligned as any other is.
HeapAddress ShmLink::locate_in_heap(const std::byte* data, std::size_t bytes) const noexcept {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(data) % alignof(std::uint64_t) == 0;
  return is_aligned ? transport_.heap().locate(data, bytes) : HeapAddress{};
}

bool ShmLink::moves_directly(const std::byte* data, std::size_t bytes) const noexcept {
  const Protocol protocol = transport_.protocol();
  const bool forced = protocol == Protocol::rendezvous && bytes > 0;
  if (!forced && (bytes < kLeastZeroCopyBytes || protocol == Protocol::eager)) return false;
  if (locate_in_heap(data, bytes).extent.bytes != 0) return true;
  // The kernel's copy pins each page, and uses one core where the ring uses two, so it is slower.
  return forced && out_.reads_senders_memory.load(std::memory_order_relaxed);
}

[[gnu::flatten]] bool ShmLink::send_from(const FrameHeader& header, const std::byte* data,
                                         std::size_t bytes) {
  if (bytes <= Ring::kMaxFrameBytes && !moves_directly(data, bytes)) {
    std::byte* room = reserve(bytes);
    if (room == nullptr) return false;
    copier_.copy(room, data, bytes);
    commit(header, bytes);
    return true;
  }
  std::byte* room = reserve(sizeof(HeapAddress));
  if (room == nullptr) return false;
  const HeapAddress address = locate_in_heap(data, bytes);
  if (address.extent.bytes != 0) {
    std::memcpy(room, &address, sizeof address);
  } else {
    std::memcpy(room, &data, sizeof data);
  }
  using enum Ring::PayloadLocation;
  publish(header, bytes, address.extent.bytes != 0 ? shared_heap : senders_memory);
  ++zero_copy_begun_;
  transport_.watch_zero_copy_sends();
  return true;
}

Arrival ShmLink::peek(Frame& frame) {
  const Ring::Cell& cell = next_in();
  if (cell.flag.load(std::memory_order_acquire) != static_cast<std::uint16_t>(taken_ + 1)) {
    return Arrival::none;
  }
  frame = {cell.header, cell.payload, cell.payload_bytes};
  if (cell.location == Ring::PayloadLocation::attached) {
    if (frame.payload_bytes > Ring::kInlineBytes) {
      frame.payload = in_.data + Ring::place(data_taken_, frame.payload_bytes) % Ring::kDataBytes;
    }
    return Arrival::frame;
  }
  if (cell.location == Ring::PayloadLocation::shared_heap && !zero_copy_view_) {
    const auto address = carried<HeapAddress>(cell);
    zero_copy_view_ = transport_.heap().view(address.extent);
    zero_copy_payload_ = zero_copy_view_->data() + address.offset_bytes;
  }
  frame.payload = zero_copy_payload_;
  return zero_copy_payload_ != nullptr ? Arrival::frame : Arrival::header;
}

int ShmLink::read_peers_memory(void* destination, const void* source,
                               std::size_t bytes) const noexcept {
  const iovec here{destination, bytes};
  const iovec there{const_cast<void*>(source), bytes};
  const pid_t pid = transport_.segment().state_of(peer_local_rank_).pid;
  const ssize_t copied = ::process_vm_readv(pid, &here, 1, &there, 1, 0);
  if (copied < 0) return errno;
  return static_cast<std::size_t>(copied) == bytes ? 0 : EFAULT;
}

void ShmLink::recv_into(std::byte* destination) {
  const Ring::Cell& cell = next_in();
  in_.is_reading = true;
  const int error =
      in_.has_sender_withdrawn
          ? 0
          : read_peers_memory(destination, carried<const void*>(cell), cell.payload_bytes);
  in_.is_reading = false;
  if (in_.has_sender_withdrawn) {
    throw Error(Fault::peer_failed,
                fmt::format("rank {} left before its message was read", peer_rank_), "",
                peer_rank_);
  }
  if (error != 0) {
    throw Error(error == ESRCH ? Fault::peer_failed : Fault::system,
                fmt::format("cannot read a message from the memory of rank {}: {}", peer_rank_,
                            std::system_category().message(error)),
                error == ESRCH ? "" : "check both buffers, or use --protocol eager", peer_rank_);
  }
  zero_copy_payload_ = destination;
}

void ShmLink::release() {
  const Ring::Cell& cell = next_in();
  if (cell.location != Ring::PayloadLocation::attached) {
    zero_copy_payload_ = nullptr;
    zero_copy_view_.reset();
  } else if (cell.payload_bytes > Ring::kInlineBytes) {
    data_taken_ =
        Ring::place(data_taken_, cell.payload_bytes) + round_up(cell.payload_bytes, kLineBytes);
  }
  in_.released.store(++taken_, std::memory_order_release);
  transport_.published_to({&peer_local_rank_, 1});
}

}  // namespace ringrun::detail
