// Checks that the ranks of a freed communicator made the same calls on it.
//
// Ranks that disagree may never exchange data, as when two both take the role of root. So each rank
// sends its last digest to the next rank, and keeps its call log until the previous rank's digest
// has arrived and matches. No rank blocks for this: the coordinator checks what is left at the end.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "collectives/journal.hpp"
#include "transport/messaging/messenger.hpp"

namespace ringrun::detail {

struct FreedCommunicator {
  std::uint64_t context = 0;
  std::uint64_t sequence = 0;  // of its last call
  std::uint64_t digest = 0;
  int previous_world_rank = 0;
  int next_world_rank = 0;
};

class FreeCheck {
 public:
  FreeCheck(Messenger& messenger, Journal& journal) : messenger_(messenger), journal_(journal) {}

  // Throws Fault::mismatch if this communicator or one that was freed earlier shows a difference.
  void add(const FreedCommunicator& freed);

 private:
  // This rank's side and the previous rank's, which come in either order.
  struct Sides {
    std::optional<FreedCommunicator> own;
    std::optional<std::uint64_t> previous_digest;
  };

  void compare(std::uint64_t context);

  Messenger& messenger_;
  Journal& journal_;
  std::unordered_map<std::uint64_t, Sides> unchecked_;  // by context
};

}  // namespace ringrun::detail
