#include "transport/shm/inbox_reader.hpp"

namespace ringrun::detail {
namespace {

template <typename Visit>
void for_each_word(int first_unit, int units, Visit visit) {
  const int units_in_word = std::min(units, Inbox::kUnitsPerWord);
  for (int unit = first_unit; unit < first_unit + units; unit += units_in_word)
    visit(unit / Inbox::kUnitsPerWord, Inbox::bits_of(unit, units_in_word));
}

}  // namespace

bool InboxReader::collect(Backlog& posted) noexcept {
  const std::uint32_t posts = inbox_.posts.exchange(0, std::memory_order_acquire);
  // They are chained from the latest back.
  for (auto post = static_cast<std::uint16_t>(posts); post != 0;) {
    const auto unit = static_cast<std::uint16_t>(post - 1);
    if (posted.empty()) posted.last = unit;
    next_in_backlog_[unit] = std::exchange(posted.first, unit);
    post = inbox_.cells[unit].earlier_post;
  }
  return (posts & Inbox::kAlertBit) != 0;
}

void InboxReader::push(Backlog& backlog, int unit) noexcept {
  next_in_backlog_[unit] = Inbox::kNoUnit;
  (backlog.empty() ? backlog.first : next_in_backlog_[backlog.last]) =
      static_cast<std::uint16_t>(unit);
  backlog.last = static_cast<std::uint16_t>(unit);
}

void InboxReader::free(int unit) noexcept {
  free(unit, Inbox::units_for(inbox_.cells[unit].content));
}

void InboxReader::free(int first_unit, int units) noexcept {
  const int word = first_unit / Inbox::kUnitsPerWord;
  const std::uint64_t bits = Inbox::bits_of(first_unit, units);
  awaited_[word] &= ~bits;
  inbox_.claimed[word].fetch_and(~bits | set_aside_[word]);
  has_made_room_ = true;
}

void InboxReader::set_aside(int first_unit, int units) noexcept {
  for_each_word(first_unit, units, [this](int word, std::uint64_t bits) {
    set_aside_[word] |= bits;
    awaited_[word] |= inbox_.claimed[word].fetch_or(bits) & bits;
  });
}

bool InboxReader::is_clear(int first_unit, int units) const noexcept {
  std::uint64_t awaited = 0;
  for_each_word(first_unit, units,
                [&](int word, std::uint64_t bits) { awaited |= awaited_[word] & bits; });
  return awaited == 0;
}

void InboxReader::put_back(int first_unit, int units) noexcept {
  for_each_word(first_unit, units, [this](int word, std::uint64_t bits) {
    inbox_.claimed[word].fetch_and(~bits | awaited_[word]);
    set_aside_[word] &= ~bits;
    awaited_[word] &= ~bits;
  });
  has_made_room_ = true;
}

bool InboxReader::has_waiter_other_than(int local_rank) const noexcept {
  std::uint64_t others = 0;
  for (int word = 0; word < Inbox::kWaiterBits / 64; ++word) {
    const bool is_own_word = word == local_rank % Inbox::kWaiterBits / 64;
    const std::uint64_t own_bit = is_own_word ? std::uint64_t{1} << local_rank % 64 : 0;
    others |= inbox_.waiters[word].load(std::memory_order_relaxed) & ~own_bit;
  }
  return others != 0;
}

}  // namespace ringrun::detail
