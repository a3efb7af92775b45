// How members leave a board in the middle of a call, and what becomes of their banks and buffers.
//
// Members learn of an interruption at different times. One that does not know yet may still finish
// its round, and must then have the right result. So a member's posts stay as they are until every
// reader has finished their round, has left or is lost. No writer ever passes such a member.
#include <algorithm>

#include "collectives/engine/board.hpp"

namespace ringrun::detail {

// This and close_buffers() each set a flag and then look at the other's, with sequential
// consistency. So a member that closes either stops a newcomer or sees it reaching.
bool Board::begin_reaching() noexcept {
  is_reaching_ = true;
  states_[member_].is_reaching.store(true);
  return !header_.are_buffers_closed.load();
}

void Board::end_reaching() {
  if (!std::exchange(is_reaching_, false)) return;
  states_[member_].is_reaching.store(false);
  if (header_.are_buffers_closed.load()) wake_members();
}

std::vector<int> Board::reaching_members() const {
  std::vector<int> reaching;
  for (int member = 0; member < members(); ++member) {
    if (states_[member].is_reaching.load() && !is_gone(member)) reaching.push_back(member);
  }
  return reaching;
}

void Board::leave(std::optional<Partner> partner) {
  partner_ = partner;
  stop_waiting();
  states_[member_].has_left.store(true, std::memory_order_release);
}

bool Board::is_gone(int member) const noexcept {
  return states_[member].has_left.load(std::memory_order_acquire) ||
         transport_.segment().state_of(local_ranks_[member]).is_lost.load();
}

bool Board::is_forsaken(const Use& use) const noexcept {
  const auto is_done = [&](int member) {
    return is_gone(member) ||
           states_[member].finished_round.load(std::memory_order_acquire) >= use.round;
  };
  return is_done(member_) && std::ranges::all_of(use.readers->members, is_done);
}

// A partner that finished the exchange has kept this member's bank, and has left its own.
BankId Board::bank_after(const Loan& loan) const noexcept {
  if (!partner_ || loan.use.round != round_ ||
      states_[partner_->member].finished_round.load(std::memory_order_acquire) < round_)
    return loan.bank;
  return find_post(round_, partner_->flag_offset)->bank();
}

}  // namespace ringrun::detail
