// The tree along which short blocks are gathered and scattered, for a whole communicator or for one
// of its levels. Its root is the team's first member, and each subtree is a run of members.
#pragma once

#include <functional>
#include <optional>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {

// Up to this size, a block costs less to copy along the tree than to send in a message of its own.
inline constexpr std::size_t kTreeBlockBytes = 4096;

struct Subtree {
  int first = 0;  // the position of its root in the team
  int members = 1;
};

struct GatherNode {
  std::optional<int> parent;      // a rank
  Subtree own;                    // this member and all below it
  std::vector<Subtree> children;  // in the team's order, which puts the smallest first
};

GatherNode gather_node(const Team& team);

// The blocks for which the member at a position stands: its own, or those of its host. They are
// numbered as in Step::sized_like.
using BlocksOf = std::function<std::vector<std::int32_t>(int position)>;

// The blocks of this member's subtree in the team's order. Scratch chunk i is the place of entry i.
std::vector<std::int32_t> blocks_below(const Team& team, const BlocksOf& blocks_of);

// A member's own blocks start at `own`, which may be scratch(0). The root's stay there, and it
// gets all others in scratch.
void append_tree_gather(Lane& lane, const Team& team, const BlocksOf& blocks_of, Operand own);
// The reverse: the root has the others' blocks in scratch, and they end at each member's `own`.
void append_tree_scatter(Lane& lane, const Team& team, const BlocksOf& blocks_of, Operand own);

}  // namespace ringrun::detail::algorithms
