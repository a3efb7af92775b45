// The owner's side of an inbox.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "transport/shm/inbox.hpp"

namespace ringrun::detail {

class InboxReader {
 public:
  // Collected frames, oldest first, by their units.
  struct Backlog {
    std::uint16_t first = Inbox::kNoUnit;
    std::uint16_t last = Inbox::kNoUnit;

    bool empty() const noexcept { return first == Inbox::kNoUnit; }
  };

  explicit InboxReader(Inbox& inbox) : inbox_(inbox) {}

  Inbox& inbox() const noexcept { return inbox_; }
  bool has_posts() const noexcept { return inbox_.posts.load(std::memory_order_relaxed) != 0; }
  // Fills an empty backlog with all that was posted. Returns whether there was an alert too.
  bool collect(Backlog& posted) noexcept;
  void push(Backlog& backlog, int unit) noexcept;
  int pop(Backlog& backlog) noexcept {
    return std::exchange(backlog.first, next_in_backlog_[backlog.first]);
  }
  void free(int unit) noexcept;
  void free(int first_unit, int units) noexcept;  // of a run that was never posted

  // Keeps senders from claiming a run, whose length is a power of two and divides its start. It is
  // clear once the frames that were in it have been freed.
  void set_aside(int first_unit, int units) noexcept;
  bool is_clear(int first_unit, int units) const noexcept;
  void put_back(int first_unit, int units) noexcept;

  bool has_waiter_other_than(int local_rank) const noexcept;
  bool has_made_room() const noexcept { return has_made_room_; }
  // Calls `wake` with each local rank that found no room, and in a huge host with a few others.
  template <typename Wake>
  void wake_waiters(int local_size, Wake wake) {
    has_made_room_ = false;
    for (int word = 0; word * 64 < std::min(local_size, Inbox::kWaiterBits); ++word) {
      if (inbox_.waiters[word].load() == 0) continue;
      for (std::uint64_t bits = inbox_.waiters[word].exchange(0); bits != 0; bits &= bits - 1) {
        const int first = word * 64 + std::countr_zero(bits);
        for (int rank = first; rank < local_size; rank += Inbox::kWaiterBits) wake(rank);
      }
    }
  }

 private:
  using UnitBits = std::array<std::uint64_t, Inbox::kCells / Inbox::kUnitsPerWord>;

  Inbox& inbox_;
  bool has_made_room_ = false;  // since the waiters were last woken
  UnitBits set_aside_{};
  UnitBits awaited_{};  // set aside, but still a frame's
  std::array<std::uint16_t, Inbox::kCells> next_in_backlog_{};
};

}  // namespace ringrun::detail
