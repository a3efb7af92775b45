// One end of a link as the engine uses it: it sends a script of frames and checks those it gets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "transport/link.hpp"

namespace ringrun::detail::conformance {

struct TestMessage {
  std::size_t bytes = 0;
  bool in_place = false;  // by reserve and commit, and otherwise by send_from
  bool special_source = false;
  bool special_destination = false;
};

inline FrameHeader header_for(std::size_t message, std::size_t offset_bytes) {
  return {static_cast<std::uint8_t>(message),
          0xa5,
          0xfedc,
          -static_cast<std::int32_t>(message),
          ~std::uint64_t{message},
          0x0123456789abcdef * (message + 1),
          offset_bytes};
}

// Bytes that differ with the message and the place. Their period is a prime, so no misplaced slot
// or page goes unseen, and copying them a period at a time is quick even in an emulator.
class Pattern {
 public:
  static void fill(std::byte* data, std::size_t bytes, std::size_t message, std::size_t offset) {
    each_run(bytes, message, offset, [&](std::size_t at, const std::byte* run, std::size_t length) {
      std::memcpy(data + at, run, length);
    });
  }

  static bool matches(const std::byte* data, std::size_t bytes, std::size_t message,
                      std::size_t offset) {
    bool same = true;
    each_run(bytes, message, offset, [&](std::size_t at, const std::byte* run, std::size_t length) {
      same = same && std::memcmp(data + at, run, length) == 0;
    });
    return same;
  }

 private:
  static constexpr std::size_t kPeriodBytes = 10007;

  template <typename Visit>
  static void each_run(std::size_t bytes, std::size_t message, std::size_t offset, Visit visit) {
    static const std::vector<std::byte> period = [] {
      std::vector<std::byte> result(kPeriodBytes);
      std::uint32_t state = 1;
      for (std::byte& value : result) {
        state = state * 1664525 + 1013904223;
        value = static_cast<std::byte>(state >> 24);
      }
      return result;
    }();
    for (std::size_t at = 0; at < bytes;) {
      const std::size_t phase = (message * 101 + offset + at) % kPeriodBytes;
      const std::size_t length = std::min(bytes - at, kPeriodBytes - phase);
      visit(at, period.data() + phase, length);
      at += length;
    }
  }
};

inline void expect(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(std::string("the link broke this promise: ") + promise);
}

class Party {
 public:
  // Gives memory that lasts as long as the link.
  using Allocate = std::function<std::byte*(std::size_t bytes, bool special)>;

  Party(Transport& transport, Link& link, Allocate allocate)
      : transport_(transport), link_(link), allocate_(std::move(allocate)) {
    link.report_news_to(reader_);
  }

  Transport& transport() const { return transport_; }
  Link& link() const { return link_; }

  void will_send(const TestMessage& message) { outbound_.push_back(message); }
  void will_receive(const TestMessage& message) { inbound_.push_back(message); }

  std::size_t messages_sent() const { return sent_.message; }
  std::size_t headers_answered() const { return headers_answered_; }
  std::byte* destination() const { return destination_; }
  bool sent_all() const { return sent_.message == outbound_.size(); }
  bool received_all() const { return received_.message == inbound_.size(); }
  bool done() const {
    return sent_all() && received_all() && zero_copy_sends_.empty() && link_.drained();
  }

  // Each of these returns whether anything moved.
  bool step() {
    const bool pushed = push();
    return receive() || pushed;
  }

  bool push() {
    bool moved = transport_.poll();
    while (!sent_all() && send_frame()) moved = true;
    return poll_zero_copy_sends() || moved;
  }

  // Like the engine, it reads only a link that has had news.
  bool receive() {
    bool moved = false;
    links_with_news_.visit<ActiveList::Member>([&](ActiveList::Member&) {
      while (receive_frame()) moved = true;
      return false;
    });
    return moved;
  }

 private:
  struct Cursor {
    std::size_t message = 0;
    std::size_t offset_bytes = 0;

    void advance(std::size_t bytes, std::size_t message_bytes) {
      offset_bytes += bytes;
      if (offset_bytes == message_bytes) *this = {message + 1, 0};
    }
  };

  static constexpr std::size_t kGuardBytes = 13;  // and so no buffer is aligned
  static constexpr int kScribble = 0xee;

  bool send_frame() {
    const TestMessage& message = outbound_[sent_.message];
    const FrameHeader header = header_for(sent_.message, sent_.offset_bytes);
    const std::size_t left_bytes = message.bytes - sent_.offset_bytes;
    std::size_t bytes = std::min(left_bytes, link_.max_frame_bytes());
    if (message.in_place) {
      std::byte* const room = link_.reserve(bytes);
      if (room == nullptr) return false;
      Pattern::fill(room, bytes, sent_.message, sent_.offset_bytes);
      link_.commit(header, bytes);
    } else {
      if (source_ == nullptr) {
        source_ = allocate_(kGuardBytes + message.bytes, message.special_source) + kGuardBytes;
        Pattern::fill(source_, message.bytes, sent_.message, 0);
      }
      std::byte* const data = source_ + sent_.offset_bytes;
      if (link_.moves_directly(data, left_bytes)) bytes = left_bytes;
      const std::uint64_t begun_before = link_.zero_copy_begun();
      if (!link_.send_from(header, data, bytes)) {
        expect(link_.zero_copy_begun() == begun_before, "a refused frame is no zero-copy send");
        return false;
      }
      if (link_.zero_copy_begun() == begun_before) {
        std::memset(data, kScribble, bytes);
      } else {
        zero_copy_sends_.emplace_back(data, bytes);
      }
      if (bytes == left_bytes) source_ = nullptr;
    }
    sent_.advance(bytes, message.bytes);
    return true;
  }

  // A link that reads a buffer after its zero-copy send has ended sends the scribble.
  bool poll_zero_copy_sends() {
    const std::uint64_t open = link_.zero_copy_begun() - link_.zero_copy_ended();
    expect(open <= zero_copy_sends_.size(), "each frame is at most one zero-copy send");
    const bool moved = open < zero_copy_sends_.size();
    for (; open < zero_copy_sends_.size(); zero_copy_sends_.pop_front()) {
      std::memset(zero_copy_sends_.front().first, kScribble, zero_copy_sends_.front().second);
    }
    return moved;
  }

  void answer_header(const Frame& frame, const TestMessage& message) {
    expect(destination_ == nullptr, "a header is not repeated after recv_into");
    Frame again{};
    expect(link_.peek(again) == Arrival::header && again.payload_bytes == frame.payload_bytes,
           "a header is repeated until recv_into");
    const std::size_t room_bytes = frame.payload_bytes + 2 * kGuardBytes;
    std::byte* const room = allocate_(room_bytes, message.special_destination);
    std::memset(room, kScribble, room_bytes);
    destination_ = room + kGuardBytes;
    link_.recv_into(destination_);
    ++headers_answered_;
  }

  void check_place(const Frame& frame) const {
    if (destination_ == nullptr) {
      expect(reinterpret_cast<std::uintptr_t>(frame.payload) % 8 == 0, "payloads are aligned");
      return;
    }
    const auto is_guard = [](const std::byte* guard) {
      return std::count(guard, guard + kGuardBytes, std::byte{kScribble}) == kGuardBytes;
    };
    expect(frame.payload == destination_, "the payload is where recv_into said");
    expect(is_guard(destination_ - kGuardBytes) && is_guard(destination_ + frame.payload_bytes),
           "nothing is written outside the destination");
  }

  bool receive_frame() {
    Frame frame{};
    const Arrival arrival = link_.peek(frame);
    if (arrival == Arrival::none) return false;
    expect(!received_all(), "only what was sent arrives");
    const TestMessage& message = inbound_[received_.message];
    const FrameHeader header = header_for(received_.message, received_.offset_bytes);
    expect(std::memcmp(&frame.header, &header, sizeof header) == 0,
           "headers arrive whole and in order");
    expect(frame.payload_bytes <= message.bytes - received_.offset_bytes, "frames keep their size");
    if (arrival == Arrival::header) {
      answer_header(frame, message);
      return true;
    }
    check_place(frame);
    expect(Pattern::matches(frame.payload, frame.payload_bytes, received_.message,
                            received_.offset_bytes),
           "payloads arrive unchanged");
    link_.release();
    destination_ = nullptr;
    received_.advance(frame.payload_bytes, message.bytes);
    return true;
  }

  Transport& transport_;
  Link& link_;
  Allocate allocate_;
  ActiveList links_with_news_;
  ActiveList::Member reader_{links_with_news_};

  std::vector<TestMessage> outbound_;
  Cursor sent_;
  std::byte* source_ = nullptr;
  std::deque<std::pair<std::byte*, std::size_t>> zero_copy_sends_;

  std::vector<TestMessage> inbound_;
  Cursor received_;
  std::byte* destination_ = nullptr;
  std::size_t headers_answered_ = 0;
};

}  // namespace ringrun::detail::conformance
