// The locks and flags of one member's part of a window. Members on its host use them in shared
// memory, and it does the same on behalf of the others. Processors alone ever touch them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ringrun::detail::mpi::rma {

enum class LockType : std::uint8_t { shared, exclusive };

// A view of one bit for each member. A change releases what came before it, and take() acquires
// that.
class RankSet {
 public:
  RankSet(std::atomic<std::uint64_t>* words, int ranks) : words_(words), ranks_(ranks) {}

  void add(int rank) const { word_of(rank).fetch_or(bit_of(rank)); }
  void remove(int rank) const { word_of(rank).fetch_and(~bit_of(rank)); }
  // Removes the rank if it is there.
  bool take(int rank) const;
  std::vector<int> list() const;

 private:
  std::atomic<std::uint64_t>& word_of(int rank) const { return words_[rank / 64]; }
  static std::uint64_t bit_of(int rank) { return std::uint64_t{1} << rank % 64; }

  std::atomic<std::uint64_t>* words_;
  int ranks_;
};

// Its three sets of ranks follow it in memory.
class Control {
 public:
  static std::size_t bytes_for(int ranks);
  explicit Control(int ranks);

  // MPI's lock goes by ticket, so that nobody starves. A rank takes one, waits for its turn and
  // enters. Consecutive shared tickets hold the lock together.
  std::uint32_t take_ticket() { return tickets_.fetch_add(1); }
  bool is_turn_of(std::uint32_t ticket, LockType type) const {
    return (type == LockType::shared ? admissions_ : departures_).load() == ticket;
  }
  // These return whether others wait, and must be woken.
  bool enter(int rank, LockType type);
  bool leave(int rank, LockType type);
  RankSet holders() { return rank_set(0); }
  // Differs after every change of the holders.
  std::uint32_t handovers() const { return handovers_.load(); }

  RankSet posted() { return rank_set(1); }  // targets that have exposed their parts to this member
  RankSet completed() { return rank_set(2); }  // origins that have ended their access to it

 private:
  friend class UpdateLock;
  static constexpr std::size_t kSpacingBytes = 128;

  RankSet rank_set(int index);

  // The world rank that is applying an accumulate, plus 1.
  alignas(kSpacingBytes) std::atomic<int> updater_ = 0;

  alignas(kSpacingBytes) std::atomic<std::uint32_t> tickets_ = 0;
  std::atomic<std::uint32_t> admissions_ = 0;  // shared ones that entered, exclusive ones that left
  std::atomic<std::uint32_t> departures_ = 0;
  std::atomic<std::uint32_t> handovers_ = 0;
  int ranks_;
};

// Makes accumulates on one member's memory atomic, for any type and operator. With one atomic
// instruction for each piece, an array is updated at the speed of plain vector code.
class UpdateLock {
 public:
  UpdateLock(Control& control, int world_rank) : updater_(control.updater_) {
    if (!try_lock(world_rank)) [[unlikely]] {
      wait(updater_, world_rank);
    }
  }
  UpdateLock(const UpdateLock&) = delete;
  UpdateLock& operator=(const UpdateLock&) = delete;
  ~UpdateLock() { updater_.store(0, std::memory_order_release); }

 private:
  bool try_lock(int world_rank) {
    int nobody = 0;
    return updater_.compare_exchange_strong(nobody, world_rank + 1, std::memory_order_acquire);
  }
  static void wait(std::atomic<int>& updater, int world_rank);

  std::atomic<int>& updater_;
};

}  // namespace ringrun::detail::mpi::rma
