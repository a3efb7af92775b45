// Ends a communicator's collectives in a job that goes on.
//
// The call that is running stops where it is. Its buffers go back to the program only when the
// frames that were under way between survivors have ended, and no survivor reaches into them.
#include "collectives/engine/communicator.hpp"

namespace ringrun::detail {

[[gnu::noinline]] void Communicator::queue_behind(Operation& operation) {
  operations_.push(operation);
  if (interruption()) start_retreat();
}

void Communicator::interrupt(Interruption why) {
  const Interruption earlier = interruption();
  if (!earlier || why.is_revocation()) interruption_.store(why, std::memory_order_relaxed);
  if (earlier) return;
  if (group_.board) group_.board->close_buffers();
  if (is_idle()) {
    if (group_.board) group_.board->leave(std::nullopt);
    return operations_.push(barricade_);
  }
  if (!is_abandoned()) group_.messenger->abandon(*this, group_.context);
  start_retreat();
}

void Communicator::start_retreat() {
  if (!std::exchange(retreat_.is_started, true)) group_.messenger->start(retreat_);
  group_.messenger->note_movement();
}

// Returns whether it has ended all operations.
bool Communicator::retreat() {
  if (!is_abandoned()) {
    if (!group_.messenger->ranks_using_buffers_of(group_.context).empty()) return false;
    if (device_ != nullptr) withdraw_from_device();
    views_.clear();
    if (group_.board) {
      group_.board->end_reaching();
      if (!group_.board->reaching_members().empty()) return false;
      const bool is_in_round = group_.board->is_open(group_.board->round());
      group_.board->leave(is_in_round ? executor_.exchange_partner() : std::nullopt);
    }
  }
  while (!is_idle()) {
    Operation& operation = operations_.pop();
    operation.interruption = interruption();
    operation.done = true;
  }
  operations_.push(barricade_);
  group_.messenger->note_movement();
  return true;
}

std::vector<int> Communicator::ranks_using_buffers() const {
  std::vector<int> ranks = group_.messenger->ranks_using_buffers_of(group_.context);
  if (!ranks.empty() || !group_.board) return ranks;
  for (const int member : group_.board->reaching_members())
    ranks.push_back(group_.world_ranks[group_.board_ranks[member]]);
  return ranks;
}

}  // namespace ringrun::detail
