#include "transport/tcp/link.hpp"

#include <fmt/format.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <system_error>

namespace ringrun::detail {
namespace {

constexpr std::size_t kBufferedFrameBytes = 128 << 10;
// Up to here, a copy into one buffer is quicker than sendmsg() on three.
constexpr std::size_t kCopiedBytes = 4 << 10;
// A read takes this much beyond what is known to be needed: many small frames, little of a big one.
constexpr std::size_t kReadAheadBytes = 17 << 10;
constexpr std::size_t kWordBytes = 8;
// This many frames of a burst go without Nagle's delay. The last of them is marked too, since the
// next frame waits for its acknowledgement.
constexpr std::size_t kPromptFrames = 4;
// TCP_QUICKACK sends what is pending. An even value leaves later acknowledgements delayed.
constexpr int kAcknowledgeOnce = 2;
// In place of a payload's size, and of an error's number.
constexpr std::uint32_t kGoodbyeMark = UINT32_MAX;
constexpr int kSaidGoodbye = -1;
// The kernel copies with the string instruction, which on some processors is several times slower
// if the destination lies a few bytes further into its page than the source. A send goes to near
// the start of a page, and large allocations begin there too. A gap moves long payloads away.
constexpr std::size_t kGapBytes = 512;
constexpr std::size_t kLeastBytesAfterGap = 64 << 10;

constexpr std::size_t padding_after(std::size_t bytes) {
  return round_up(bytes, kWordBytes) - bytes;
}
bool would_block(int error_number) { return error_number == EAGAIN || error_number == EINTR; }

std::string describe_break(int error_number) {
  return error_number == 0 ? "it was closed" : std::system_category().message(error_number);
}

}  // namespace

TcpLink::TcpLink(Descriptor socket, int peer_rank, Protocol protocol, ActiveList& busy_links)
    : Link(kBufferedFrameBytes),
      Member(busy_links),
      socket_(std::move(socket)),
      peer_rank_(peer_rank),
      protocol_(protocol),
      output_(Mapping::anonymous(sizeof(Prefix) + kBufferedFrameBytes)),
      input_(Mapping::anonymous(sizeof(Prefix) + kBufferedFrameBytes + 2 * kReadAheadBytes)) {}

void TcpLink::fail(int error_number) const {
  throw Error(Fault::peer_failed,
              fmt::format("the TCP connection to rank {} broke: {}", peer_rank_,
                          describe_break(error_number)),
              {}, peer_rank_);
}

[[gnu::cold]] void TcpLink::end_input(int error_number) {
  if (!on_left_) fail(error_number == kSaidGoodbye ? EPROTO : error_number);
  if (std::exchange(has_peer_left_, true)) return;
  on_left_(error_number == kSaidGoodbye ? "" : describe_break(error_number));
}

bool TcpLink::say_goodbye() {
  if (drained() && !std::exchange(has_said_goodbye_, true)) {
    end_burst();
    const Prefix goodbye{.payload_bytes = kGoodbyeMark};
    unsent_bytes_ = sizeof goodbye;
    unsent_ = {iovec{std::memcpy(output_.data(), &goodbye, sizeof goodbye), unsent_bytes_}};
    push();
  }
  int unacknowledged_bytes = 0;
  ::ioctl(descriptor(), SIOCOUTQ, &unacknowledged_bytes);
  return has_peer_left_ || (drained() && unacknowledged_bytes == 0);
}

// A sender may still build frames, so the output buffer only loses its pages.
void TcpLink::free_buffers() {
  output_ = Mapping::anonymous(output_.size());
  input_ = {};
  input_begin_ = input_end_ = landed_bytes_ = 0;
  landing_ = {};
  readable_ = false;
}

void TcpLink::close() noexcept {
  socket_.reset();
  unsent_bytes_ = 0;
  burst_frames_ = 0;
  zero_copy_ended_ = zero_copy_begun_;
}

std::byte* TcpLink::reserve(std::size_t /*payload_bytes*/) {
  return drained() ? output_.data() + sizeof(Prefix) : nullptr;
}

void TcpLink::set_option(int name, int value) {
  if (::setsockopt(descriptor(), IPPROTO_TCP, name, &value, sizeof value) != 0 && !on_left_)
    fail(errno);
}

void TcpLink::end_burst() {
  if (std::exchange(burst_frames_, 0) > kPromptFrames) set_option(TCP_NODELAY, 1);
}

void TcpLink::count_in_burst(std::size_t payload_bytes) {
  if (payload_bytes > kCopiedBytes) return end_burst();
  if (++burst_frames_ == kPromptFrames + 1) set_option(TCP_NODELAY, 0);
}

std::byte* TcpLink::write_prefix(const FrameHeader& header, std::size_t payload_bytes,
                                 std::size_t gap_bytes) noexcept {
  static_assert(kMaxDirectFrameBytes <= UINT32_MAX);
  const Prefix prefix{header, static_cast<std::uint32_t>(payload_bytes),
                      burst_frames_ >= kPromptFrames, gap_bytes > 0};
  unsent_bytes_ = sizeof prefix + gap_bytes + round_up(payload_bytes, kWordBytes);
  return static_cast<std::byte*>(std::memcpy(output_.data(), &prefix, sizeof prefix));
}

void TcpLink::commit(const FrameHeader& header, std::size_t payload_bytes) {
  count_in_burst(payload_bytes);
  std::byte* start = write_prefix(header, payload_bytes, 0);
  unsent_ = {iovec{start, unsent_bytes_}};
  push();
}

bool TcpLink::moves_directly(const std::byte* /*data*/, std::size_t bytes) const noexcept {
  return protocol_ == Protocol::automatic ? bytes > kCopiedBytes
                                          : protocol_ == Protocol::rendezvous;
}

bool TcpLink::send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) {
  std::byte* room = reserve(bytes);
  if (room == nullptr) return false;
  if (bytes <= kBufferedFrameBytes && !moves_directly(data, bytes)) {
    if (bytes > 0) std::memcpy(room, data, bytes);
    commit(header, bytes);
    return true;
  }
  end_burst();
  static std::byte zeros[kWordBytes];
  const std::size_t gap_bytes = bytes >= kLeastBytesAfterGap ? kGapBytes : 0;
  unsent_ = {iovec{write_prefix(header, bytes, gap_bytes), sizeof(Prefix) + gap_bytes},
             iovec{const_cast<std::byte*>(data), bytes}, iovec{zeros, padding_after(bytes)}};
  ++zero_copy_begun_;
  push();
  return true;
}

bool TcpLink::push() {
  activate();
  const msghdr message{.msg_iov = unsent_.data(), .msg_iovlen = unsent_.size()};
  ssize_t sent = unsent_[0].iov_len == unsent_bytes_
                     ? ::send(descriptor(), unsent_[0].iov_base, unsent_bytes_, MSG_NOSIGNAL)
                     : ::sendmsg(descriptor(), &message, MSG_NOSIGNAL);
  if (sent < 0) {
    if (would_block(errno)) return false;
    if (!on_left_) fail(errno);
    sent = static_cast<ssize_t>(unsent_bytes_);  // the input will show how the peer left
  }
  count_sent(sent);
  std::size_t left = sent;
  unsent_bytes_ -= left;
  for (iovec& part : unsent_) {
    const std::size_t taken = std::min(left, part.iov_len);
    part = {static_cast<std::byte*>(part.iov_base) + taken, part.iov_len - taken};
    left -= taken;
  }
  if (drained()) zero_copy_ended_ = zero_copy_begun_;
  return true;
}

// Reads the rest of a landing payload, and then towards `wanted_bytes` in the input buffer.
bool TcpLink::fill(std::size_t wanted_bytes) {
  if (std::exchange(owes_acknowledgement_, false)) set_option(TCP_QUICKACK, kAcknowledgeOnce);
  if (!readable_) return false;
  const std::size_t missing_bytes = landing_.payload_bytes - landed_bytes_;
  // A long frame is usually followed by another, which should not pass through the buffer.
  const std::size_t reach_bytes =
      wanted_bytes + (missing_bytes > 0 ? sizeof(Prefix) + kGapBytes : kReadAheadBytes);
  const std::size_t misalignment = input_begin_ % kWordBytes;
  if (buffered_bytes() == 0 || input_begin_ + reach_bytes > input_.size()) {
    std::memmove(input_.data() + misalignment, input_.data() + input_begin_, buffered_bytes());
    input_end_ = misalignment + buffered_bytes();
    input_begin_ = misalignment;
  }
  iovec parts[]{{const_cast<std::byte*>(landing_.payload) + landed_bytes_, missing_bytes},
                {input_.data() + input_end_, reach_bytes - buffered_bytes()}};
  msghdr message{.msg_iov = parts, .msg_iovlen = 2};
  const ssize_t received = missing_bytes == 0
                               ? ::recv(descriptor(), parts[1].iov_base, parts[1].iov_len, 0)
                               : ::recvmsg(descriptor(), &message, 0);
  readable_ = received == static_cast<ssize_t>(missing_bytes + parts[1].iov_len);
  if (received <= 0) {
    if (received == 0 || !would_block(errno)) end_input(received == 0 ? 0 : errno);
    return false;
  }
  const std::size_t landed = std::min<std::size_t>(received, missing_bytes);
  has_received_ = true;
  count_received(received);
  activate();
  landed_bytes_ += landed;
  input_end_ += received - landed;
  return true;
}

// Moves the oldest frame's prefix up to its payload, once the gap between them has arrived.
bool TcpLink::close_gap(Prefix prefix) {
  while (buffered_bytes() < sizeof prefix + kGapBytes) {
    if (!fill(sizeof prefix + kGapBytes)) return false;
  }
  prefix.has_gap = 0;
  input_begin_ += kGapBytes;
  std::memcpy(input_.data() + input_begin_, &prefix, sizeof prefix);
  return true;
}

Arrival TcpLink::peek(Frame& frame) {
  if (landing_.payload != nullptr) {
    const std::size_t padding = padding_after(landing_.payload_bytes);
    while (landed_bytes_ < landing_.payload_bytes || buffered_bytes() < padding) {
      if (!fill(padding)) return Arrival::none;
    }
    frame = landing_;
    return Arrival::frame;
  }
  while (buffered_bytes() < sizeof(Prefix)) {
    if (!fill(sizeof(Prefix))) return Arrival::none;
  }
  Prefix prefix;
  std::memcpy(&prefix, input_.data() + input_begin_, sizeof prefix);
  if (prefix.payload_bytes > kMaxDirectFrameBytes) {
    end_input(prefix.payload_bytes == kGoodbyeMark ? kSaidGoodbye : EPROTO);
    return Arrival::none;
  }
  if (prefix.has_gap != 0) [[unlikely]] {
    if (!close_gap(prefix)) return Arrival::none;
  }
  frame = {prefix.header, nullptr, prefix.payload_bytes};
  const std::size_t frame_bytes = sizeof prefix + round_up(frame.payload_bytes, kWordBytes);
  if (frame.payload_bytes > kBufferedFrameBytes ||
      (frame_bytes > buffered_bytes() + kReadAheadBytes && protocol_ != Protocol::eager)) {
    return Arrival::header;
  }
  while (buffered_bytes() < frame_bytes) {
    if (!fill(frame_bytes)) return Arrival::none;
  }
  frame.payload = input_.data() + input_begin_ + sizeof prefix;
  return Arrival::frame;
}

void TcpLink::recv_into(std::byte* destination) {
  Prefix prefix;
  std::memcpy(&prefix, input_.data() + input_begin_, sizeof prefix);
  input_begin_ += sizeof prefix;
  landing_ = {prefix.header, destination, prefix.payload_bytes};
  landed_bytes_ = std::min(buffered_bytes(), landing_.payload_bytes);
  std::memcpy(destination, input_.data() + input_begin_, landed_bytes_);
  // The buffer's offsets stay in step with the stream's, modulo a word, so payloads stay aligned.
  const std::size_t skipped_bytes = (landing_.payload_bytes - landed_bytes_) % kWordBytes;
  input_begin_ += landed_bytes_ + skipped_bytes;
  input_end_ += skipped_bytes;
}

void TcpLink::release() {
  if (landing_.payload != nullptr) {
    input_begin_ += padding_after(landing_.payload_bytes);
    landing_ = {};
    landed_bytes_ = 0;
    return;
  }
  Prefix prefix;
  std::memcpy(&prefix, input_.data() + input_begin_, sizeof prefix);
  input_begin_ += sizeof prefix + round_up(prefix.payload_bytes, kWordBytes);
  owes_acknowledgement_ = prefix.is_in_burst != 0;
}

}  // namespace ringrun::detail
