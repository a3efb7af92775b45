// What an action does on the board before and after its work. Inline, for the sake of short calls.
#pragma once

#include "collectives/engine/executor.hpp"

namespace ringrun::detail {

// Waits for the action's posts, and for room for its own. It may be repeated.
inline Executor::Entry Executor::enter_board(const Action& action, Cursor& cursor) {
  const std::uint64_t round = first_round_ + cursor.tile;
  for (; cursor.flags_seen < action.awaited_flags; ++cursor.flags_seen) {
    const SlotFlag& awaited = plan_->flags[action.first_flag + cursor.flags_seen];
    if (!(awaited.mark_offset_bytes ? await_mark(awaited, round) : await_post(awaited, round)))
      return Entry::blocked;
  }
  if (!action.opens_round) return Entry::entered;
  Board& board = *group_.board;
  if (!board.is_open(round)) {
    if (has_overflowed_) return Entry::overflowed;
    if (!board.open(round, *plan_->readers, plan_->bank_bytes)) return wait_or_overflow();
  }
  if (plan_->bank_bytes > 0) {
    bases_[action.own_bank_base] =
        reinterpret_cast<std::uintptr_t>(board.banks().address_of(board.own_bank(round)));
  }
  return Entry::entered;
}

inline bool Executor::await_post(const SlotFlag& awaited, std::uint64_t round) {
  Board& board = *group_.board;
  const Board::Flag* flag = board.find_post(round, awaited.offset_bytes);
  if (flag == nullptr && board.has_overflows() && find_in_overflow(awaited, round)) return true;
  if (flag == nullptr) flag = board.spin_for_post(round, awaited.offset_bytes, spins_left_);
  if (flag == nullptr) return false;
  if (!plan_->synchronizes) board.expect_next_post(round, awaited.offset_bytes);
  agreement_.check(flag->signature, awaited.world_rank);
  const std::byte* data = flag->data;
  if (awaited.names_bank) {
    awaited_bank_ = flag->bank();
    data = board.banks().address_of(awaited_bank_);
  }
  bases_[awaited.base] = reinterpret_cast<std::uintptr_t>(data);
  return true;
}

inline void Executor::post_flags(const Action& action, std::uint64_t round) {
  const SlotFlag* posted = plan_->flags.data() + action.first_flag + action.awaited_flags;
  for (const SlotFlag& flag : std::span(posted, action.posted_flags)) {
    // The mark comes first, since it is the post that wakes sleeping readers.
    if (flag.mark_offset_bytes) {
      group_.board->roster().sign(*flag.mark_offset_bytes, group_.board->own_bank(round),
                                  agreement_.signature());
    }
    if (flag.names_bank) {
      group_.board->post_bank(round, flag.offset_bytes, agreement_.signature());
    } else {
      group_.board->post(round, flag.offset_bytes, agreement_.signature());
    }
  }
}

inline void Executor::finish_round() {
  Board& board = *group_.board;
  if (plan_->exchanges_banks) board.exchange_bank_for(awaited_bank_);
  if (plan_->synchronizes) board.note_all_reached(first_round_);
  if (plan_->uses_roster) board.roster().turn_page();
  board.finish_round();
}

}  // namespace ringrun::detail
