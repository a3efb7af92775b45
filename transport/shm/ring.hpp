// A run of an inbox's units that is lent to one sender. Neither end needs an atomic
// read-modify-write, and a short frame costs one cache line.
#pragma once

#include <algorithm>

#include "base/processor.hpp"
#include "transport/shm/inbox.hpp"

namespace ringrun::detail {

// What both ends keep. Each counts frames and bytes of data, and so works out where the next is.
class RingEnd {
 public:
  // Ring n begins at n times this unit. Its length is a power of two.
  static constexpr int kLeastUnits = Inbox::kLendableUnits / Inbox::kRings;
  static_assert(kLeastUnits * Inbox::kUnitBytes >= Cell::kMaxFrameBytes);

  bool is_open() const noexcept { return control_ != nullptr; }
  Cell& next_cell() const noexcept { return *next_cell_; }
  std::byte* next_payload(std::size_t content) const noexcept {
    const std::size_t bytes = Cell::data_bytes(content);
    return bytes == 0 ? next_cell_->payload : data_ + (place(bytes) & (data_bytes_ - 1));
  }

 protected:
  static constexpr std::uint32_t kMostCells = 128;
  static constexpr std::uint32_t kLineBytes = 64;

  RingEnd() = default;
  RingEnd(Inbox& inbox, int index) noexcept
      : control_(&inbox.rings[index]),
        cells_(inbox.cells + std::ptrdiff_t{index} * kLeastUnits),
        next_cell_(cells_),
        data_(inbox.data + Inbox::kUnitBytes * index * kLeastUnits),
        cell_count_(std::min(control_->units, kMostCells)),
        data_bytes_(control_->units * std::uint32_t{Inbox::kUnitBytes}) {}

  // A payload that would cross the end of the data starts at its beginning.
  std::uint32_t place(std::size_t bytes) const noexcept {
    const std::uint32_t mask = data_bytes_ - 1;
    return (position_bytes_ & mask) + bytes > data_bytes_ ? (position_bytes_ | mask) + 1
                                                          : position_bytes_;
  }
  Cell& cell_of(std::uint32_t frame) const noexcept { return cells_[frame & (cell_count_ - 1)]; }
  void advance(std::size_t content) noexcept {
    if (const std::size_t bytes = Cell::data_bytes(content))
      position_bytes_ = place(bytes) + static_cast<std::uint32_t>(round_up(bytes, kLineBytes));
    next_cell_ = &cell_of(++frames_);
  }

  Inbox::RingControl* control_ = nullptr;
  Cell* cells_ = nullptr;
  Cell* next_cell_ = nullptr;
  std::byte* data_ = nullptr;
  std::uint32_t cell_count_ = 0;
  std::uint32_t data_bytes_ = 0;
  // Both wrap around.
  std::uint32_t frames_ = 0;
  std::uint32_t position_bytes_ = 0;
};

class RingWriter final : public RingEnd {
 public:
  RingWriter() = default;
  // Stays closed unless the inbox has an offer for this sender.
  static RingWriter accept_offer(Inbox& inbox, int sender) noexcept {
    for (int index = 0; index < Inbox::kRings; ++index) {
      std::uint32_t offer = sender + 1;
      if (inbox.ring_offers[index].load(std::memory_order_relaxed) == offer &&
          inbox.ring_offers[index].compare_exchange_strong(offer, 0, std::memory_order_acquire))
        return {inbox, index};
    }
    return {};
  }

  bool is_longest() const noexcept {
    return data_bytes_ == Inbox::kLendableUnits * Inbox::kUnitBytes;
  }

  // Null if the ring is closed, or was full at the last catch_up().
  std::byte* reserve(std::size_t content) const noexcept {
    if (frames_ - frames_taken_ >= cell_count_) return nullptr;
    const std::size_t bytes = Cell::data_bytes(content);
    if (bytes == 0) return next_cell_->payload;
    // What place() skips counts as used, which must not keep a long frame out of an empty ring.
    const auto end_bytes = static_cast<std::uint32_t>(place(bytes) + bytes);
    if (end_bytes - bytes_taken_ > data_bytes_ && frames_ != frames_taken_) return nullptr;
    std::byte* const payload = next_payload(content);
    // Stores fetch their cache lines one at a time, so prefetch all of a short frame's together.
    if (bytes <= kPrefetchedBytes) {
      prefetch_for_writing(payload, bytes);
      prefetch_for_writing(next_cell_);
    }
    return payload;
  }

  void publish(const FrameHeader& header, std::size_t content, std::uint32_t number) noexcept {
    Cell& cell = *next_cell_;
    advance(content);
    cell.content = static_cast<std::uint16_t>(content);
    cell.header = header;
    cell.stamp.store(number, std::memory_order_release);
    // The reader is polling the next cell, so prefetch the one after it, in case a burst follows.
    prefetch_for_writing(&cell_of(frames_ + 1));
  }

  void catch_up() noexcept {
    const std::uint64_t taken = control_->taken.load(std::memory_order_acquire);
    frames_taken_ = static_cast<std::uint32_t>(taken);
    bytes_taken_ = static_cast<std::uint32_t>(taken >> 32);
  }

  bool is_recalled() const noexcept {
    return control_->is_recalled.load(std::memory_order_relaxed);
  }
  // Closes the ring. Its reader still takes the frames that are in it.
  void give_back() noexcept {
    control_->frames_sent = frames_;
    control_->is_returned.store(true, std::memory_order_release);
    *this = {};
  }

 private:
  RingWriter(Inbox& inbox, int index) noexcept : RingEnd(inbox, index) {}

  std::uint32_t frames_taken_ = 0;
  std::uint32_t bytes_taken_ = 0;
};

class RingReader final : public RingEnd {
 public:
  RingReader() = default;
  // The units must be clear. `past_number` is that of a frame which has been taken.
  static RingReader offer(Inbox& inbox, int index, int units, int sender,
                          std::uint32_t past_number) noexcept {
    Inbox::RingControl& control = inbox.rings[index];
    control.units = units;
    control.taken.store(0, std::memory_order_relaxed);
    control.is_recalled.store(false, std::memory_order_relaxed);
    control.is_returned.store(false, std::memory_order_relaxed);
    const RingReader ring(inbox, index);
    for (std::uint32_t frame = 0; frame < ring.cell_count_; ++frame)
      ring.cell_of(frame).stamp.store(past_number, std::memory_order_relaxed);
    inbox.ring_offers[index].store(sender + 1, std::memory_order_release);
    return ring;
  }

  // Of an open ring.
  bool has_frame(std::uint32_t number) const noexcept {
    return next_cell_->stamp.load(std::memory_order_acquire) == number;
  }
  // For a frame that has arrived. Its data then travels while its header is matched.
  void prefetch_data() const noexcept {
    const std::size_t bytes = Cell::data_bytes(next_cell_->content);
    if (bytes <= kPrefetchedBytes) prefetch_for_reading(next_payload(bytes), bytes);
  }
  void release() noexcept {
    advance(next_cell_->content);
    control_->taken.store(std::uint64_t{position_bytes_} << 32 | frames_,
                          std::memory_order_release);
  }

  void recall() const noexcept { control_->is_recalled.store(true, std::memory_order_relaxed); }
  bool is_back() const noexcept {
    return control_->is_returned.load(std::memory_order_acquire) &&
           control_->frames_sent == frames_;
  }

 private:
  RingReader(Inbox& inbox, int index) noexcept : RingEnd(inbox, index) {}
};

}  // namespace ringrun::detail
