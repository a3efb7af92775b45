#include "collectives/engine/board.hpp"

#include <algorithm>

namespace ringrun::detail {

static_assert(Board::kDataBanks >= kTilesInFlight);

std::uint64_t Board::bytes_for(int members) noexcept {
  return sizeof(Header) +
         members * (sizeof(MemberState) + kMostBoardSlots * kFlagBanks * sizeof(Flag)) +
         std::min(members, kMostIpcMembers) * kIpcOfferBytes + Roster::bytes_for(members);
}

Board::Board(ShmTransport& transport, BankPool& banks, std::uint64_t key,
             std::vector<int> local_ranks, int member)
    : transport_(transport),
      banks_(banks),
      local_ranks_(std::move(local_ranks)),
      member_(member),
      extent_(transport.segment().meet(key, bytes_for(members()), members())),
      mapping_(transport.segment().map(extent_)),
      header_(*reinterpret_cast<Header*>(mapping_.data())),
      states_(reinterpret_cast<MemberState*>(&header_ + 1), local_ranks_.size()),
      own_finished_(&states_[member].finished_round),
      flags_(reinterpret_cast<std::byte*>(states_.data() + states_.size())),
      flag_bank_bytes_(local_ranks_.size() * sizeof(Flag)),
      known_finished_(local_ranks_.size()),
      roster_(ipc_offer(std::min(members(), kMostIpcMembers)), members()) {}

Board::~Board() {
  transport_.flush();  // it may still point at this board's lists of ranks
  states_[member_].has_left.store(true, std::memory_order_release);
  if (header_.members_gone.fetch_add(1) + 1 < members()) return;
  for (const MemberState& state : states_) {
    if (state.overflow_offset_bytes != 0)
      transport_.segment().discard({state.overflow_offset_bytes, Overflow::total_bytes()});
  }
  transport_.segment().discard(extent_);
}

Board::Readers& Board::readers(std::vector<int> members) {
  std::erase(members, member_);
  std::ranges::sort(members);
  const auto [entry, is_new] = readers_.try_emplace(members);
  Readers& readers = entry->second;
  if (is_new) {
    for (const int member : members) readers.local_ranks.push_back(local_ranks_[member]);
    readers.members = std::move(members);
  }
  return readers;
}

bool Board::catch_up(const Use& use) noexcept {
  Readers& readers = *use.readers;
  if (use.round <= readers.finished_round) return true;
  std::uint64_t least = round_ - 1;  // this member's own lanes may read its banks too
  for (const int member : readers.members) {
    std::uint64_t& known = known_finished_[member];
    if (known < use.round) known = states_[member].finished_round.load(std::memory_order_acquire);
    if (known < use.round) {
      laggard_ = {member, known};
      return false;
    }
    least = std::min(least, known);
  }
  readers.finished_round = least;
  return use.round <= least;
}

bool Board::extend_loan(const Use& use, std::size_t bytes) noexcept {
  if (loan_count_ == 0) return false;
  Loan& loan = loans_[loan_count_ - 1];
  if (loan.rounds_left == 0 || loan.use.readers != use.readers) return false;
  own_banks_[use.round % kDataBanks] = {loan.bank.index, loan.bank.slab, loan.used_bytes};
  loan.use = use;
  loan.used_bytes += bytes;
  --loan.rounds_left;
  return true;
}

bool Board::borrow_bank(const Use& use, std::size_t bytes) {
  const bool is_short = bytes <= kMostShortPostBytes;
  if (is_short && extend_loan(use, bytes)) return true;
  std::optional<BankId> bank;
  if (loan_count_ == kDataBanks) {
    if (!await(loans_.front().use)) return false;
    bank = end_oldest_loan();
  } else {
    bank = banks_.take();
  }
  if (!bank) bank = banks_.take_new();
  if (!is_known_to_pool_) {
    banks_.add_borrower(shared_from_this());
    is_known_to_pool_ = true;
  }
  Loan& loan = loans_[loan_count_++] = {*bank, use};
  own_banks_[use.round % kDataBanks] = *bank;
  if (is_short) {
    loan.used_bytes = bytes;
    loan.rounds_left = kShortPostsPerBank - 1;
    // Each post would otherwise wait for its own lines to come back from the readers.
    prefetch_for_writing(banks_.address_of(*bank), bytes * kShortPostsPerBank);
  }
  return true;
}

BankId Board::end_oldest_loan() noexcept {
  const BankId bank = loans_.front().bank;
  std::shift_left(loans_.begin(), loans_.end(), 1);
  --loan_count_;
  return bank;
}

bool Board::return_idle_banks() {
  while (loan_count_ > 0 && (is_over(loans_.front().use) || is_forsaken(loans_.front().use))) {
    banks_.give(bank_after(loans_.front()));
    end_oldest_loan();
  }
  is_known_to_pool_ = loan_count_ > 0;
  return is_known_to_pool_;
}

void Board::start_waiting() noexcept {
  if (!std::exchange(is_waiting_, true)) header_.waiting_writers.fetch_add(1);
}

std::vector<int> Board::laggards() const {
  std::vector<int> members;
  if (awaited_.readers == nullptr) return members;
  for (const int member : awaited_.readers->members) {
    if (states_[member].finished_round.load(std::memory_order_relaxed) < awaited_.round)
      members.push_back(member);
  }
  return members;
}

Overflow& Board::overflow_of(int owner) {
  overflows_.resize(local_ranks_.size());
  if (overflows_[owner] == nullptr) {
    overflows_[owner] = std::make_unique<Overflow>(
        transport_.segment().map({states_[owner].overflow_offset_bytes, Overflow::total_bytes()}));
  }
  return *overflows_[owner];
}

bool Board::post_to_overflow(std::uint64_t signature, std::span<const std::byte> slots,
                             const Readers& readers) {
  MemberState& own = states_[member_];
  if (own.overflow_offset_bytes == 0) {
    own.overflow_offset_bytes =
        transport_.segment().reserve_if_plentiful(Overflow::total_bytes()).offset_bytes;
    if (own.overflow_offset_bytes == 0) return false;
    header_.has_overflows.store(true, std::memory_order_relaxed);
  }
  Overflow& overflow = overflow_of(member_);
  if (!overflow.post(round_, signature, slots, all_finished_)) {
    all_finished_ = round_;
    for (const MemberState& state : states_)
      all_finished_ = std::min(all_finished_, state.finished_round.load(std::memory_order_acquire));
    if (!overflow.post(round_, signature, slots, all_finished_)) return false;
  }
  own.last_overflow_round.store(round_, std::memory_order_release);
  transport_.published_to(readers.local_ranks);
  stop_waiting();
  return true;
}

const Overflow::Post* Board::find_in_overflow(std::uint64_t round, int owner) {
  if (states_[owner].last_overflow_round.load(std::memory_order_acquire) < round) return nullptr;
  return overflow_of(owner).find(round);
}

bool Board::agrees_at_milestone(std::uint64_t sequence, std::uint64_t digest) noexcept {
  // The upper half says which use of the slot this is, and the lower half is of the digest.
  const std::uint64_t number = sequence / kCallsPerMilestone;
  const std::uint64_t own = (number / kMilestones + 1) << 32 | digest >> 32;
  const std::uint64_t other =
      header_.milestones[number % kMilestones].exchange(own, std::memory_order_relaxed);
  return other >> 32 != own >> 32 || other == own;
}

}  // namespace ringrun::detail
