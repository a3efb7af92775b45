#include "collectives/algorithms/composed/leader_tree.hpp"

#include <algorithm>

namespace ringrun::detail::algorithms {
namespace {

// The most blocks that a rank gathers for a parent on its own host.
int largest_branch_in_a_host(const Levels& levels) {
  int largest = 1;
  for (const Range host : levels.hosts()) {
    if (host.size() == 1) continue;
    largest = std::max(largest, std::ranges::max(levels.split(host), {}, &Range::size).size());
  }
  return largest;
}

Range counted_from(int origin, Range range) { return {range.first - origin, range.end - origin}; }

}  // namespace

LeaderTree::LeaderTree(Composer& composer, const Levels& levels, Range group, int top)
    : composer_(composer), levels_(levels) {
  const int own = levels.own_position();
  Branch branch{top, group};  // the leader of `group`, with all that it leads
  while (group.size() > 1) {
    const int leader = levels.position_of(branch.leader);
    for (const Range part : levels.split(group)) {
      if (part.contains(own)) group = part;
      if (leader == own && !part.contains(own))
        children_.push_back({levels.rank_at(part.first), part});
    }
    if (group.contains(leader)) continue;
    parent_ = branch;
    branch = {levels.rank_at(group.first), group};
  }
  led_ = branch.group;
}

std::vector<int> LeaderTree::child_ranks() const {
  std::vector<int> ranks;
  ranks.reserve(children_.size());
  for (const Branch& child : children_) ranks.push_back(child.leader);
  return ranks;
}

void LeaderTree::pass_up(const Shelf& shelf, const Bundle& bundle) {
  if (parent_) composer_.pass(shelf, bundle, {&parent_->leader, 1});
}

std::vector<Bundle> LeaderTree::reduce_up(const Bundle& own) {
  const Shelf shelf = composer_.add_shelf(static_cast<int>(own.size()));
  std::vector<Bundle> shares{own};
  for (auto child = children_.rbegin(); child != children_.rend(); ++child)
    shares.push_back(composer_.accept(shelf, child->leader, own));
  if (parent_) pass_up(shelf, composer_.reduced(shares));
  return shares;
}

Bundle LeaderTree::gather_up(const Bundle& own, const Bundle& blocks) {
  const Shelf shelf = composer_.add_shelf(largest_branch_in_a_host(levels_));
  Bundle gathered(led_.size());
  gathered[levels_.own_position() - led_.first] = own.front();
  for (auto child = children_.rbegin(); child != children_.rend(); ++child) {
    std::ranges::copy(composer_.accept(shelf, child->leader, slice(blocks, child->group)),
                      gathered.begin() + (child->group.first - led_.first));
  }
  pass_up(shelf, gathered);
  return gathered;
}

void LeaderTree::spread_down(const Bundle& data) {
  const Shelf shelf = composer_.add_shelf(static_cast<int>(data.size()));
  if (parent_ && composer_.shares_board_with(parent_->leader)) {
    composer_.copy(composer_.take(shelf, parent_->leader, 0, data), data);
  } else if (parent_) {
    composer_.receive(parent_->leader, shelf.slot, data);
  }
  composer_.pass(shelf, data, child_ranks());
}

Bundle LeaderTree::complete_down(const Bundle& known, const Bundle& blocks) {
  const Shelf shelf = composer_.add_shelf(static_cast<int>(blocks.size()));
  Bundle all = known;
  if (parent_) {
    all = composer_.accept(shelf, parent_->leader, blocks);
    std::ranges::copy(known, all.begin() + led_.first);
  }
  composer_.pass(shelf, all, child_ranks());
  return all;
}

// A leader posts the blocks of all that it leads on its host, and each child there takes its own.
Bundle LeaderTree::scatter_down(const Bundle& dealt, const Bundle& blocks) {
  const Shelf shelf = composer_.add_shelf(levels_.most_host_ranks());
  const Range host = levels_.own_host();
  Bundle held = dealt;
  if (parent_ && composer_.shares_board_with(parent_->leader)) {
    const int offset = led_.first - parent_->group.overlap(host).first;
    held = composer_.take(shelf, parent_->leader, offset, slice(blocks, led_));
  } else if (parent_) {
    held = composer_.received(parent_->leader, shelf.slot, slice(blocks, led_));
  }
  const auto blocks_of = [&](Range group) { return slice(held, counted_from(led_.first, group)); };
  std::vector<int> readers;
  for (const Branch& child : children_) {
    if (composer_.shares_board_with(child.leader)) {
      readers.push_back(child.leader);
    } else {
      composer_.send(blocks_of(child.group), child.leader, shelf.slot);
    }
  }
  composer_.post(shelf, blocks_of(led_.overlap(host)), readers);
  return blocks_of({levels_.own_position(), levels_.own_position() + 1});
}

}  // namespace ringrun::detail::algorithms
