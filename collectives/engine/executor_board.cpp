// The rarer waits on the board: at its roster, for banks that are taken, and for what a writer then
// posts elsewhere.
#include "collectives/engine/executor_board.hpp"

namespace ringrun::detail {

[[gnu::noinline]] bool Executor::await_mark(const SlotFlag& awaited, std::uint64_t round) {
  Board& board = *group_.board;
  const auto find = [&] {
    return board.roster().find(*awaited.mark_offset_bytes, agreement_.signature());
  };
  std::optional<Roster::Mark> mark = find();
  for (; !mark && spins_left_ > 0; --spins_left_, mark = find()) relax_processor();
  if (!mark) {
    // A member that is in another call makes no mark, and only its flag shows the mismatch.
    if (group_.messenger->is_idle()) await_post(awaited, round);
    return false;
  }
  if (!mark->has_signature) return await_post(awaited, round);
  bases_[awaited.base] = reinterpret_cast<std::uintptr_t>(board.banks().address_of(mark->bank));
  return true;
}

// A reader that still moves is waited for, since the banks are in the cache and the overflow is
// not.
[[gnu::noinline]] Executor::Entry Executor::wait_or_overflow() {
  Board& board = *group_.board;
  const bool is_idle = group_.messenger->is_idle();
  if (plan_->overflow_bytes) {
    if (!board.is_laggard_stalled() && board.has_laggard_moved()) {
      group_.messenger->note_movement();
      return Entry::blocked;
    }
    if (is_idle) board.note_laggard_stalled();
    const auto [base, offset_bytes] = plan_->overflow_source;
    const std::span posts(reinterpret_cast<const std::byte*>(bases_[base] + offset_bytes),
                          *plan_->overflow_bytes);
    has_overflowed_ = board.is_laggard_stalled() &&
                      board.post_to_overflow(agreement_.signature(), posts, *plan_->readers);
    if (has_overflowed_) return Entry::overflowed;
  }
  if (is_idle) board.start_waiting();
  return Entry::blocked;
}

std::optional<Board::Partner> Executor::exchange_partner() const {
  if (!plan_->exchanges_banks) return std::nullopt;
  const auto reads = [](const Action& action) { return action.awaited_flags > 0; };
  const SlotFlag& flag = plan_->flags[std::ranges::find_if(plan_->actions, reads)->first_flag];
  return Board::Partner{flag.member, flag.offset_bytes};
}

[[gnu::noinline]] bool Executor::find_in_overflow(const SlotFlag& awaited, std::uint64_t round) {
  const Overflow::Post* post = group_.board->find_in_overflow(round, awaited.member);
  if (post == nullptr) return false;
  agreement_.check(post->signature, awaited.world_rank);
  bases_[awaited.base] =
      reinterpret_cast<std::uintptr_t>(post->data()) + awaited.overflow_shift_bytes;
  return true;
}

}  // namespace ringrun::detail
