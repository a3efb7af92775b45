// Delivers frames whose inbox stays full, while their sender is away.
//
// A program may send 128 messages or 256 KiB to a rank that is outside the library. An inbox cannot
// hold that much for every sender, so the rest waits here, in private memory, for a thread that
// exists only from the first such frame on.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "transport/shm/inbox.hpp"

namespace ringrun::detail {

class Courier {
 public:
  // A frame's cell as it will be in the inbox, and then its data.
  class Parcel {
   public:
    Parcel() = default;
    explicit Parcel(std::size_t content);
    explicit operator bool() const noexcept { return cells_ != nullptr; }
    Cell& cell() const noexcept { return cells_[0]; }
    std::byte* payload() const noexcept;

   private:
    std::unique_ptr<Cell[]> cells_;
  };

  // `wake` wakes a local rank, and is called on the courier's thread.
  Courier(const Segment& segment, int local_rank, std::function<void(int)> wake);
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  // Drops what is left, which only a rank that has finalized or failed can still be owed.
  ~Courier();

  // This rank is woken whenever the answers may have changed. Receivers are local ranks.
  bool has_parcels_for(int receiver);
  bool has_room_for(int receiver);
  void take(int receiver, Parcel parcel);
  void drop_parcels_for(int receiver);

 private:
  struct Pile {
    std::deque<Parcel> parcels;
    std::size_t data_bytes = 0;
  };

  void run() noexcept;
  bool deliver(int receiver, Pile& pile);

  const Segment& segment_;
  int local_rank_;
  std::function<void(int)> wake_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::map<int, Pile> piles_;  // by receiver; none is empty
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace ringrun::detail
