// Posts that do not fit the board's banks, since their writer is far ahead of a stalled member.
#include "collectives/engine/executor.hpp"

namespace ringrun::detail {

// A member that still moves is waited for, since the banks are in the cache and the overflow is
// not.
[[gnu::noinline]] bool Executor::post_to_overflow() {
  Board& board = *group_.board;
  if (board.has_overflowed_this_round()) return true;  // by the first post of a scatter
  if (!board.is_laggard_stalled()) {
    if (board.has_laggard_moved()) {
      group_.messenger->note_movement();
      return false;
    }
    if (!group_.messenger->is_idle()) return false;
    board.note_laggard_stalled();
  }
  const std::span input(reinterpret_cast<const std::byte*>(input_),
                        plan_->overflow_bytes.value_or(0));
  return board.post_to_overflow(agreement_.signature(), input);
}

[[gnu::noinline]] bool Executor::find_in_overflow(const SlotFlag& awaited, Cursor& cursor) {
  const Overflow::Post* post = group_.board->find_in_overflow(awaited.owner);
  if (post == nullptr) return false;
  agreement_.check(post->signature, group_.world_ranks[awaited.owner]);
  cursor.reads_overflow = true;
  return true;
}

[[gnu::noinline]] void Executor::combine_from_overflow(const Action& action, Cursor& cursor,
                                                       std::size_t bytes) {
  cursor.reads_overflow = false;
  if (bytes == 0) return;
  Board& board = *group_.board;
  std::byte** operands = resolve(action, 0);
  const SlotFlag* awaited = plan_->flags.data() + action.first_flag;
  for (std::uint32_t source = 0; source < action.sources; ++source) {
    const std::uint32_t base = plan_->locations[action.first_location + source].base;
    if (base != kFlagBase && base != kDataBase) continue;
    const auto [owner, offset_bytes] = *awaited++;
    if (const Overflow::Post* post = board.find_in_overflow(owner))
      operands[source] = const_cast<std::byte*>(post->data()) + board.slot_of(offset_bytes) * bytes;
  }
  combine(operands, action.sources, action.sinks, bytes);
}

}  // namespace ringrun::detail
