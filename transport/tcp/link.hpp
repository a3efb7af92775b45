#pragma once

#include <sys/uio.h>

#include <array>
#include <functional>
#include <string>

#include "base/descriptor.hpp"
#include "base/mapping.hpp"
#include "transport/link.hpp"

namespace ringrun::detail {

// Frames on a byte stream: a prefix, perhaps a gap, the payload, and padding to 8 bytes. At most
// one outbound frame waits here for room in the socket, so the kernel's buffer is the only queue.
//
// A burst of short frames would cost a segment each, so after its first few the link turns on
// Nagle's algorithm, until the rank next polls. It marks those frames, and a reader that runs out
// after a marked one acknowledges at once. So a burst's tail is at most one round trip late, even
// if its sender makes no further call.
//
// It is a member of `busy_links` from when it sends or receives until a poll finds it drained.
class TcpLink final : public Link, public ActiveList::Member {
 public:
  TcpLink(Descriptor socket, int peer_rank, Protocol protocol, ActiveList& busy_links);

  std::byte* reserve(std::size_t payload_bytes) override;
  void commit(const FrameHeader& header, std::size_t payload_bytes) override;
  bool moves_directly(const std::byte* data, std::size_t bytes) const noexcept override;
  bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) override;
  Arrival peek(Frame& frame) override;
  void recv_into(std::byte* destination) override;
  void release() override;
  bool drained() const noexcept override { return unsent_bytes_ == 0; }
  void close() noexcept override;

  int descriptor() const noexcept { return socket_.get(); }
  // peek() asks the socket only after this, and until the socket runs dry.
  void set_readable() noexcept {
    readable_ = true;
    note_news();
  }
  // Whether any bytes came since this was last asked, be it only part of a frame.
  bool take_has_received() noexcept { return std::exchange(has_received_, false); }
  // Writes more of the waiting frame. Returns whether any went.
  bool push();
  // Sends what the kernel holds back of a burst.
  void end_burst();

  // For a peer of another world, which may end before this rank does. The link then throws no
  // error: it discards what it cannot send, and calls `on_left` once, after the peer's last frame.
  // `failure` is empty if the peer said goodbye.
  using OnLeft = std::function<void(const std::string& failure)>;
  void let_peer_leave(OnLeft on_left) { on_left_ = std::move(on_left); }
  // Call it until it returns true. The peer's host then has all that was sent, or the peer has
  // left.
  bool say_goodbye();
  void free_buffers();  // after close()

 private:
  struct Prefix {
    FrameHeader header;
    std::uint32_t payload_bytes;
    std::uint16_t is_in_burst;
    std::uint16_t has_gap;
  };

  std::byte* write_prefix(const FrameHeader& header, std::size_t payload_bytes,
                          std::size_t gap_bytes) noexcept;
  void count_in_burst(std::size_t payload_bytes);
  void set_option(int name, int value);
  std::size_t buffered_bytes() const noexcept { return input_end_ - input_begin_; }
  bool fill(std::size_t wanted_bytes);
  bool close_gap(Prefix prefix);
  [[noreturn]] void fail(int error_number) const;
  void end_input(int error_number);

  Descriptor socket_;
  int peer_rank_;
  Protocol protocol_;

  Mapping output_;
  std::array<iovec, 3>
      unsent_{};  // what is in the output buffer, then the caller's bytes and their padding
  std::size_t unsent_bytes_ = 0;
  std::size_t burst_frames_ = 0;

  Mapping input_;
  std::size_t input_begin_ = 0;
  std::size_t input_end_ = 0;
  bool readable_ = true;
  bool has_received_ = false;
  bool owes_acknowledgement_ = false;
  // The oldest frame, once recv_into has taken it out of the input buffer.
  Frame landing_{};
  std::size_t landed_bytes_ = 0;

  OnLeft on_left_;
  bool has_peer_left_ = false;
  bool has_said_goodbye_ = false;
};

}  // namespace ringrun::detail
