// The slots in shared memory of a communicator's ranks on one host, each with one writer and any
// number of readers.
//
// Members go through the same rounds, one for each tile of each call that uses the board. A round
// uses the next bank of flags, and a writer with more data than its flags hold borrows a data bank.
// Short posts share one. So it may run ahead until it comes to a bank that some reader has not
// finished with. From there its short one-way posts go to its Overflow.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/processor.hpp"
#include "collectives/engine/overflow.hpp"
#include "collectives/engine/roster.hpp"
#include "collectives/schedule.hpp"
#include "transport/shm/bank_pool.hpp"
#include "transport/shm/transport.hpp"

namespace ringrun::detail {

// Owned by a shared_ptr: it outlives its communicator while its data banks are still being read.
class Board final : public BankBorrower, public std::enable_shared_from_this<Board> {
 public:
  static constexpr std::uint64_t kFlagBanks = 16;
  static constexpr std::size_t kDataBanks = BankPool::kUsualBanks;
  static constexpr std::size_t kInlineBytes = 48;
  static constexpr std::size_t kMostShortPostBytes = kPrefetchedBytes;
  static constexpr std::uint64_t kCallsPerMilestone = 1024;

  struct alignas(kSpacingBytes) Flag {
    std::atomic<std::uint64_t> round;  // its release store publishes the slot
    std::uint64_t signature;
    std::byte data[kInlineBytes];  // a short chunk, or else the BankId of the owner's data bank

    BankId bank() const noexcept {
      BankId id;
      std::memcpy(&id, data, sizeof id);
      return id;
    }
  };

  // The members that read a writer's posts in some round.
  struct Readers {
    std::vector<int> members;
    std::vector<int> local_ranks;
    std::uint64_t finished_round = 0;  // by all of them, as far as is known
  };

  // For calls on device memory: see device/ipc_call.hpp. A larger board has no offers.
  static constexpr int kMostIpcMembers = 32;
  static constexpr std::size_t kIpcOfferBytes = 11 * kSpacingBytes;
  struct IpcState {
    std::atomic<std::uint64_t> step;
    std::atomic<std::uint64_t> last_success;  // a call's sequence number
  };

  static std::uint64_t bytes_for(int members) noexcept;

  // All members give the same key, which no other board of the host has, and the same local ranks.
  Board(ShmTransport& transport, BankPool& banks, std::uint64_t key, std::vector<int> local_ranks,
        int member);
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board();

  int members() const noexcept { return static_cast<int>(local_ranks_.size()); }
  BankPool& banks() const noexcept { return banks_; }
  Roster& roster() noexcept { return roster_; }
  // The result lasts as long as the board.
  Readers& readers(std::vector<int> members);

  // The first that this member has not finished. It may be in kDataBanks rounds at once.
  std::uint64_t round() const noexcept { return round_; }
  std::byte* flag_bank(std::uint64_t round) const noexcept {
    return flags_ + round % kFlagBanks * flag_bank_bytes_;
  }
  // From the start of a flag bank. The banks of a slot lie together, so unused slots cost nothing.
  std::size_t flag_offset(int owner, int slot) const noexcept {
    return slot * kFlagBanks * flag_bank_bytes_ + owner * sizeof(Flag);
  }

  // A writer opens a round before it writes. That fails while readers still need the round's banks.
  bool is_open(std::uint64_t round) const noexcept { return round <= opened_round_; }
  // `bank_bytes` is a multiple of kSpacingBytes, and 0 if the flags hold all the data.
  bool open(std::uint64_t round, Readers& readers, std::size_t bank_bytes) {
    Use& flags = flag_uses_[round % kFlagBanks];
    if (!await(flags) || (bank_bytes > 0 && !borrow_bank({&readers, round}, bank_bytes)))
      return false;
    flags = {&readers, round};
    opened_round_ = round;
    stop_waiting();
    return true;
  }
  BankId own_bank(std::uint64_t round) const noexcept { return own_banks_[round % kDataBanks]; }

  void post(std::uint64_t round, std::size_t flag_offset, std::uint64_t signature) {
    auto& flag = *reinterpret_cast<Flag*>(flag_bank(round) + flag_offset);
    flag.signature = signature;
    flag.round.store(round, std::memory_order_release);
    prefetch_for_writing(flag_bank(round + kFlagPrefetchRounds) + flag_offset);
    transport_.published_to(flag_uses_[round % kFlagBanks].readers->local_ranks);
  }
  void post_bank(std::uint64_t round, std::size_t flag_offset, std::uint64_t signature) {
    std::memcpy(flag_bank(round) + flag_offset + offsetof(Flag, data),
                &own_banks_[round % kDataBanks], sizeof(BankId));
    post(round, flag_offset, signature);
  }

  // The flag, once its owner has posted it in that round.
  const Flag* find_post(std::uint64_t round, std::size_t flag_offset) const noexcept {
    const auto& flag = *reinterpret_cast<const Flag*>(flag_bank(round) + flag_offset);
    return flag.round.load(std::memory_order_acquire) == round ? &flag : nullptr;
  }
  // The same, if it comes within so many `spins`, which are counted down.
  const Flag* spin_for_post(std::uint64_t round, std::size_t flag_offset,
                            int& spins) const noexcept {
    const auto& flag = *reinterpret_cast<const Flag*>(flag_bank(round) + flag_offset);
    for (; spins > 0; --spins) {
      relax_processor();
      if (flag.round.load(std::memory_order_acquire) == round) return &flag;
    }
    return nullptr;
  }
  // Prefetches the next round's flag, which a writer that runs ahead has posted already.
  void expect_next_post(std::uint64_t round, std::size_t flag_offset) const noexcept {
    prefetch_for_reading(flag_bank(round + 1) + flag_offset, 1);
  }

  // A read moves a cache line to the reader, which can then write that line most cheaply. So two
  // members that have read each other's banks keep those. Both call this, and then finish.
  void exchange_bank_for(BankId others) {
    --loan_count_;
    banks_.give(others);
  }
  void finish_round() {
    own_finished_->store(round_++, std::memory_order_release);  // for catch_up()
    if (header_.waiting_writers.load(std::memory_order_relaxed) != 0) [[unlikely]]
      transport_.published_to(local_ranks_);
  }
  // For a member that has heard from all others in that round. It saves reading their counters.
  void note_all_reached(std::uint64_t round) noexcept { all_finished_ = round - 1; }

  // The rest is for a writer whose latest open() has failed. Before it sleeps, it asks to be woken.
  void start_waiting() noexcept;
  std::vector<int> laggards() const;
  // Whether the first of them is another, or has come further, than when this was last asked.
  bool has_laggard_moved() noexcept { return std::exchange(laggard_seen_, laggard_) != laggard_; }
  // It counts as stalled from this call until it moves.
  void note_laggard_stalled() noexcept { stalled_laggard_ = laggard_; }
  bool is_laggard_stalled() const noexcept { return stalled_laggard_ == laggard_; }
  // Posts all the slots of round(), which lie side by side in `slots`. Fails if there is no room.
  bool post_to_overflow(std::uint64_t signature, std::span<const std::byte> slots,
                        const Readers& readers);

  bool has_overflows() const noexcept {
    return header_.has_overflows.load(std::memory_order_relaxed);
  }
  const Overflow::Post* find_in_overflow(std::uint64_t round, int owner);

  // Leaves a digest for the members that come to this call later. Returns false if the one before
  // left another. Milestones are kCallsPerMilestone or more calls apart.
  bool agrees_at_milestone(std::uint64_t sequence, std::uint64_t digest) noexcept;

  IpcState& ipc_state(int member) const noexcept { return states_[member].ipc; }
  std::byte* ipc_offer(int member) const noexcept {
    return flags_ + kMostBoardSlots * kFlagBanks * flag_bank_bytes_ + member * kIpcOfferBytes;
  }
  void wake_members() { transport_.published_to(local_ranks_); }

  // The rest is in board_leaving.cpp.
  // A member says when it begins to use the others' buffers, and when it has stopped. It may not
  // begin once any member has closed its own.
  bool begin_reaching() noexcept;
  void end_reaching();
  void close_buffers() noexcept { header_.are_buffers_closed.store(true); }
  std::vector<int> reaching_members() const;  // that live
  // This member reads and posts no more. If it is in a round that exchanges banks, `partner` is the
  // flag that it awaits there.
  struct Partner {
    int member = 0;
    std::size_t flag_offset = 0;
  };
  void leave(std::optional<Partner> partner);

  bool return_idle_banks() override;

 private:
  // More than a writer and its readers can be apart.
  static constexpr std::size_t kMilestones = 2 * Overflow::kRounds / kCallsPerMilestone;
  // So that the data banks last as long as the flags do.
  static constexpr std::uint16_t kShortPostsPerBank = kFlagBanks / kDataBanks;
  // Prefetching goes past the next round's flag, which a reader may be polling already.
  static constexpr std::uint64_t kFlagPrefetchRounds = 3;

  struct alignas(kSpacingBytes) Header {
    std::byte meeting[Segment::kMeetingBytes];
    // Read in every round, and seldom written.
    std::atomic<std::uint32_t> waiting_writers;
    std::atomic<bool> has_overflows;
    std::atomic<std::int32_t> members_gone;
    std::atomic<bool> are_buffers_closed;
    alignas(kSpacingBytes) std::atomic<std::uint64_t> milestones[kMilestones];
  };

  struct MemberState {
    alignas(kSpacingBytes) std::atomic<std::uint64_t> finished_round;
    // Its release store publishes the offset.
    alignas(kSpacingBytes) std::atomic<std::uint64_t> last_overflow_round;
    std::uint64_t overflow_offset_bytes;  // in the segment; 0 until the first overflow
    IpcState ipc;
    std::atomic<bool> is_reaching;
    std::atomic<bool> has_left;  // its release store publishes the last `finished_round`
  };

  // Who reads a bank, and in which round.
  struct Use {
    Readers* readers = nullptr;
    std::uint64_t round = 0;
  };
  struct Loan {
    BankId bank;
    Use use;  // the latest
    std::uint16_t used_bytes = 0;
    std::uint16_t rounds_left = 0;  // that may share it
  };

  using Position = std::pair<int, std::uint64_t>;  // a member, and its last finished round

  bool is_over(const Use& use) noexcept { return use.round <= all_finished_ || catch_up(use); }
  bool await(const Use& use) noexcept {
    if (is_over(use)) return true;
    awaited_ = use;
    return false;
  }
  void stop_waiting() noexcept {
    if (!is_waiting_) return;
    is_waiting_ = false;
    header_.waiting_writers.fetch_sub(1, std::memory_order_relaxed);
  }
  bool catch_up(const Use& use) noexcept;
  bool borrow_bank(const Use& use, std::size_t bytes);
  bool extend_loan(const Use& use, std::size_t bytes) noexcept;
  BankId end_oldest_loan() noexcept;
  bool is_gone(int member) const noexcept;
  bool is_forsaken(const Use& use) const noexcept;
  BankId bank_after(const Loan& loan) const noexcept;
  Overflow& overflow_of(int owner);

  ShmTransport& transport_;
  BankPool& banks_;
  std::vector<int> local_ranks_;
  int member_;
  Extent extent_;
  Mapping mapping_;
  Header& header_;
  std::span<MemberState> states_;
  std::atomic<std::uint64_t>* own_finished_;
  std::byte* flags_;
  std::size_t flag_bank_bytes_;  // of one slot

  std::uint64_t round_ = 1;
  std::uint64_t opened_round_ = 0;
  std::uint64_t all_finished_ = 0;
  bool is_waiting_ = false;
  bool is_known_to_pool_ = false;
  bool is_reaching_ = false;
  std::optional<Partner> partner_;              // of an exchange that this member left unfinished
  std::array<Use, kFlagBanks> flag_uses_{};     // the latest in which this member wrote each
  std::array<BankId, kDataBanks> own_banks_{};  // of the rounds that are open
  std::array<Loan, kDataBanks> loans_{};        // oldest first
  std::size_t loan_count_ = 0;
  std::map<std::vector<int>, Readers> readers_;
  std::vector<std::uint64_t> known_finished_;  // by member
  Use awaited_;                                // by the latest open() that failed
  Position laggard_;                           // that stopped the latest catch_up()
  std::optional<Position> laggard_seen_;
  std::optional<Position> stalled_laggard_;
  std::vector<std::unique_ptr<Overflow>> overflows_;  // by member; each is mapped on first use
  Roster roster_;
};

}  // namespace ringrun::detail
