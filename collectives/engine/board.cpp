#include "collectives/engine/board.hpp"

#include <algorithm>

namespace ringrun::detail {

std::size_t Board::flag_bank_bytes(std::size_t members) noexcept {
  return std::max<std::size_t>(members, 2) * members * sizeof(Flag);
}

std::size_t Board::milestones_start_bytes(std::size_t members) noexcept {
  return (members + 1) * sizeof(Counter) + members * sizeof(OverflowState) +
         kFlagBanks * flag_bank_bytes(members);
}

std::size_t Board::data_start_bytes(std::size_t members) noexcept {
  return round_up(milestones_start_bytes(members) + kMilestones * sizeof(std::uint64_t),
                  page_bytes());
}

std::uint64_t Board::bytes_for(int members) noexcept {
  return data_start_bytes(members) + data_offset(members);
}

Board::Board(ShmTransport& transport, std::uint64_t offset_bytes, std::vector<int> local_ranks,
             int member)
    : transport_(transport),
      local_ranks_(std::move(local_ranks)),
      member_(member),
      extent_{offset_bytes, bytes_for(static_cast<int>(local_ranks_.size()))},
      mapping_(transport.segment().map(extent_)),
      finished_(reinterpret_cast<Counter*>(mapping_.data())),
      own_finished_(&finished_[member].value),
      overflow_states_(reinterpret_cast<OverflowState*>(finished_ + local_ranks_.size() + 1)),
      flags_(reinterpret_cast<std::byte*>(overflow_states_ + local_ranks_.size())),
      flag_bank_bytes_(flag_bank_bytes(local_ranks_.size())),
      data_(mapping_.data() + data_start_bytes(local_ranks_.size())),
      known_finished_(local_ranks_.size()) {}

Board::~Board() {
  transport_.flush();  // it may still point at local_ranks_
  const std::uint64_t left = finished_[local_ranks_.size()].value.fetch_add(1) + 1;
  if (left < local_ranks_.size()) return;
  for (const OverflowState& state : std::span(overflow_states_, local_ranks_.size())) {
    if (state.offset_bytes != 0)
      transport_.segment().discard({state.offset_bytes, Overflow::total_bytes()});
  }
  transport_.segment().discard(extent_);
}

bool Board::catch_up(std::uint64_t needed_round) noexcept {
  awaited_round_ = needed_round;
  known_finished_[member_] = round_ - 1;
  std::uint64_t least = round_;
  for (std::size_t member = 0; member < known_finished_.size(); ++member) {
    std::uint64_t& known = known_finished_[member];
    if (known < needed_round) known = finished_[member].value.load(std::memory_order_acquire);
    if (known < needed_round) {
      laggard_ = {member, known};
      return false;
    }
    least = std::min(least, known);
  }
  all_finished_ = least;
  return true;
}

Overflow& Board::overflow_of(int owner) {
  overflows_.resize(local_ranks_.size());
  if (overflows_[owner] == nullptr) {
    overflows_[owner] = std::make_unique<Overflow>(
        transport_.segment().map({overflow_states_[owner].offset_bytes, Overflow::total_bytes()}));
  }
  return *overflows_[owner];
}

bool Board::post_to_overflow(std::uint64_t signature, std::span<const std::byte> slots) {
  OverflowState& state = overflow_states_[member_];
  if (state.offset_bytes == 0) {
    state.offset_bytes =
        transport_.segment().reserve_if_plentiful(Overflow::total_bytes()).offset_bytes;
    if (state.offset_bytes == 0) return false;
  }
  Overflow& overflow = overflow_of(member_);
  if (!overflow.post(round_, signature, slots, all_finished_)) {
    all_finished_ = round_;
    for (const Counter& finished : std::span(finished_, local_ranks_.size()))
      all_finished_ = std::min(all_finished_, finished.value.load(std::memory_order_acquire));
    if (!overflow.post(round_, signature, slots, all_finished_)) return false;
  }
  state.last_round.store(round_, std::memory_order_release);
  transport_.published_to(local_ranks_);
  return true;
}

const Overflow::Post* Board::find_in_overflow(int owner) {
  return may_have_overflowed(owner) ? overflow_of(owner).find(round_) : nullptr;
}

bool Board::agrees_at_milestone(std::uint64_t sequence, std::uint64_t digest) noexcept {
  auto* milestones = reinterpret_cast<std::atomic<std::uint64_t>*>(
      mapping_.data() + milestones_start_bytes(local_ranks_.size()));
  // The upper half says which use of the slot this is, and the lower half is of the digest.
  const std::uint64_t number = sequence / kCallsPerMilestone;
  const std::uint64_t own = (number / kMilestones + 1) << 32 | digest >> 32;
  const std::uint64_t other =
      milestones[number % kMilestones].exchange(own, std::memory_order_relaxed);
  return other >> 32 != own >> 32 || other == own;
}

std::vector<int> Board::laggards() const {
  std::vector<int> members;
  for (int member = 0; member < std::ssize(local_ranks_); ++member) {
    if (finished_[member].value.load(std::memory_order_relaxed) < awaited_round_) {
      members.push_back(member);
    }
  }
  return members;
}

}  // namespace ringrun::detail
