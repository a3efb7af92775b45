#pragma once

#include <array>
#include <memory>

#include "transport/shm/copier.hpp"
#include "transport/shm/ring.hpp"
#include "transport/shm/transport.hpp"

namespace ringrun::detail {

// A ring each way. A frame's payload is copied through the ring, or sent with no copy: the reader
// then takes it straight from the sender, by a mapping of the shared heap or by a cross-memory
// read.
class ShmLink final : public Link {
 public:
  ShmLink(ShmTransport& transport, int peer_local_rank, int peer_rank);

  std::byte* reserve(std::size_t payload_bytes) override;
  void commit(const FrameHeader& header, std::size_t payload_bytes) override;
  bool moves_directly(const std::byte* data, std::size_t bytes) const noexcept override;
  bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) override;
  Arrival peek(Frame& frame) override;
  void recv_into(std::byte* destination) override;
  void release() override;
  bool drained() const noexcept override { return zero_copy_ended_ == zero_copy_begun_; }
  void close() noexcept override;

  bool poll_zero_copy_sends();

 private:
  // What the sender remembers of a frame until the reader has released it.
  struct InFlight {
    std::uint64_t data_end = 0;
    bool is_zero_copy = false;
  };

  Ring::Cell& next_out() const noexcept { return out_.cells[sent_ % Ring::kCells]; }
  const Ring::Cell& next_in() const noexcept { return in_.cells[taken_ % Ring::kCells]; }
  bool has_room(std::uint64_t data_end) const noexcept;
  void catch_up() noexcept;
  HeapAddress locate_in_heap(const std::byte* data, std::size_t bytes) const noexcept;
  void publish(const FrameHeader& header, std::size_t payload_bytes,
               Ring::PayloadLocation location);
  int read_peers_memory(void* destination, const void* source, std::size_t bytes) const noexcept;

  ShmTransport& transport_;
  int peer_local_rank_;
  int peer_rank_;
  Mapping out_mapping_;
  Mapping in_mapping_;
  Ring& out_;
  Ring& in_;

  std::uint64_t sent_ = 0;
  std::uint64_t known_released_ = 0;
  std::uint64_t data_written_ = 0;
  std::uint64_t data_released_ = 0;
  std::array<InFlight, Ring::kCells> in_flight_{};
  SharedCopier copier_;

  std::uint64_t taken_ = 0;
  std::uint64_t data_taken_ = 0;
  const std::byte* zero_copy_payload_ =
      nullptr;  // of the oldest inbound frame, once it is in reach
  std::shared_ptr<const Mapping> zero_copy_view_;
};

}  // namespace ringrun::detail
