// The data path between two ranks, and the device that carries several such paths.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "transport/active_list.hpp"

namespace ringrun::detail {

namespace gpu {
struct Allocation;
}

enum class TransportKind : std::uint8_t { automatic, shm, tcp, verbs };

// `eager` pushes every frame through buffers that are waiting for it. `rendezvous` agrees on a
// destination first, and then moves the bytes as directly as the transport can.
enum class Protocol : std::uint8_t { automatic, eager, rendezvous };

// Opaque to links. messaging/frames.hpp says what the fields mean.
struct FrameHeader {
  std::uint8_t kind;
  std::uint8_t flags;
  std::uint16_t channel;
  std::int32_t tag;
  std::uint64_t context;
  std::uint64_t signature;
  std::uint64_t length_bytes;
};
static_assert(sizeof(FrameHeader) == 32);

struct Frame {
  FrameHeader header;
  const std::byte* payload;  // aligned to 8 bytes or more, unless recv_into chose the place
  std::size_t payload_bytes;
};

enum class Arrival : std::uint8_t {
  none,
  header,  // all of a Frame but its payload, which awaits recv_into
  frame,
};

inline constexpr std::size_t kMaxDirectFrameBytes = std::size_t{1} << 30;

// A reliable, ordered, non-blocking pipe of frames to one peer. One thread uses it at a time.
// A broken link throws Error with the peer as culprit, from any call but close().
class Link {
 public:
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  // The most that reserve() grants: 1 KiB or more.
  std::size_t max_frame_bytes() const noexcept { return max_frame_bytes_; }
  // Longer frames go by rendezvous, even those that do not move directly.
  std::size_t max_eager_bytes() const noexcept { return max_eager_bytes_; }

  // Room to build a payload in place, or null for now. Only commit() may follow a success, with
  // the same size.
  virtual std::byte* reserve(std::size_t payload_bytes) = 0;
  virtual void commit(const FrameHeader& header, std::size_t payload_bytes) = 0;

  // Whether these bytes are best sent as one frame, with no copy through the link's buffers. If so,
  // send_from takes up to kMaxDirectFrameBytes of them.
  virtual bool moves_directly(const std::byte* data, std::size_t bytes) const noexcept = 0;

  // Null unless the link's device can reach this GPU memory. While the result is held, that memory
  // may be given to recv_into, and to send_from where moves_directly() agrees.
  virtual std::shared_ptr<const void> lease(const gpu::Allocation& /*allocation*/) { return {}; }

  // Sends a frame, or returns false for now. If the link still reads `data` after returning, that
  // is a zero-copy send. These end in order, once the peer has taken the frame.
  virtual bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) = 0;
  std::uint64_t zero_copy_begun() const noexcept { return zero_copy_begun_; }
  std::uint64_t zero_copy_ended() const noexcept { return zero_copy_ended_; }

  // For a frame that was refused, and that a program may send while the peer is outside the
  // library. A link whose room others have taken may, after a while, find more. It then returns
  // true, and takes the next frame.
  virtual bool stretch() { return false; }

  // Shows the oldest inbound frame, which stays until release(). Sending meanwhile is allowed.
  // After Arrival::header, peek repeats that answer until recv_into says where the payload goes,
  // then gives `none` while it travels, and then the frame with `payload` at that place.
  virtual Arrival peek(Frame& frame) = 0;
  virtual void recv_into(std::byte* destination) = 0;
  virtual void release() = 0;
  // Whether other peers wait for room that this link's inbound frames take up.
  virtual bool holds_up_others() const noexcept { return false; }

  // A reader stops asking a link once peek() has given `none`. So when peek() has more to show, or
  // an error to throw, the link or its transport calls note_news(), in the next poll() at the
  // latest. Room to send and the end of a zero-copy send are no news: who awaits them keeps asking.
  void note_news() noexcept {
    if (reader_ != nullptr) reader_->activate();
  }
  // The first reader may come after the first frame, so this counts as news.
  void report_news_to(ActiveList::Member& reader) noexcept {
    reader_ = &reader;
    note_news();
  }

  // Whether every frame sent will arrive with no further call. One lost to a fault needs a call.
  virtual bool drained() const noexcept = 0;

  // For diagnosis, which compares the two ends of a link between hosts. The unit is the link's
  // own, and any thread may ask.
  std::uint64_t sent_count() const noexcept { return sent_.load(std::memory_order_relaxed); }
  std::uint64_t received_count() const noexcept {
    return received_.load(std::memory_order_relaxed);
  }

  // Stops all access to callers' buffers, by devices too. The link is of no use afterwards.
  virtual void close() noexcept = 0;

 protected:
  explicit Link(std::size_t max_frame_bytes, std::size_t max_eager_bytes = SIZE_MAX)
      : max_frame_bytes_(max_frame_bytes), max_eager_bytes_(max_eager_bytes) {}

  void count_sent(std::uint64_t units) noexcept {
    sent_.store(sent_count() + units, std::memory_order_relaxed);
  }
  void count_received(std::uint64_t units) noexcept {
    received_.store(received_count() + units, std::memory_order_relaxed);
  }

  std::uint64_t zero_copy_begun_ = 0;
  std::uint64_t zero_copy_ended_ = 0;

 private:
  std::size_t max_frame_bytes_;
  std::size_t max_eager_bytes_;
  ActiveList::Member* reader_ = nullptr;
  std::atomic<std::uint64_t> sent_{0}, received_{0};
};

// What the links of one kind share. It outlives them, and is used by the same thread.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  // Notices arrivals, completes zero-copy sends and sends what is queued. Returns whether anything
  // moved. Its cost follows the links that have something to do, never the number of links. The
  // same holds for the other calls here.
  virtual bool poll() = 0;

  // Wakes peers that were sent something since the last poll(). For a caller that will not poll.
  virtual void flush() {}

  // After arm(), any event that lets a link make progress makes descriptor() readable. The caller
  // then polls once more, sleeps if nothing moved, and calls disarm() in either case.
  virtual int descriptor() const noexcept = 0;
  virtual void arm() = 0;
  virtual void disarm() = 0;
};

}  // namespace ringrun::detail
