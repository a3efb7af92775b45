// Lets a v form whose counts only the two ends of a block know send no frame for an empty block.
//
// Without those frames, two ends that disagree would wait for ever or lose data. So the ranks
// compare their counts first, in a logarithmic number of steps:
// - In an all-to-all they add up a checksum of what each sends, less one of what each expects. If
//   that is not 0, they exchange all counts, and the receiver names the sender.
// - In a gather or scatter the counts travel along a tree. Each rank then knows those of its
//   subtree, so the short blocks follow in one message for each hop.
// The remaining blocks then go straight to their ranks, by the call's own plan.
#pragma once

#include <cstdint>
#include <vector>

#include "collectives/algorithms/gather_tree.hpp"
#include "collectives/engine/executor.hpp"

namespace ringrun::detail {

class SparseCall {
 public:
  SparseCall(Group& group, Planner& planner, Executor& executor, const Agreement& agreement)
      : group_(group), planner_(planner), executor_(executor), agreement_(agreement) {}

  // Starts the executor. `direct` is made of direct_steps(), and both stay in place until the end.
  void start(const Call& call, const Plan& direct);
  // Call this when the executor has finished. Restarts it, or returns false if `direct` is next.
  bool resume();

 private:
  enum class Phase : std::uint8_t { checksum, all_counts, tree_counts, tree_blocks };

  // The plan of one trip along the tree, which serves while the messages keep their sizes.
  struct Trip {
    std::vector<std::size_t> sizes_bytes;  // this rank's own part, and then each child's
    Plan plan;
  };

  void add_checksums();
  void exchange_all_counts();
  void compare_with_own_blocks(const std::vector<int>* ranks) const;

  void find_place_in_tree();
  void send_counts();
  void send_short_blocks();
  template <typename SizeOf>
  void start_trip(Trip& trip, std::byte* buffer, SizeOf size_of);
  Plan plan_trip(const std::vector<std::size_t>& sizes_bytes);
  std::size_t bytes_in_tree(std::size_t member) const noexcept;
  void copy_short_blocks();

  bool gathers() const noexcept { return call_->collective == Collective::gather; }
  bool is_root() const noexcept { return group_.rank == call_->root; }

  Group& group_;
  Planner& planner_;
  Executor& executor_;
  const Agreement& agreement_;

  const Call* call_ = nullptr;
  const Plan* direct_ = nullptr;
  Phase phase_ = Phase::checksum;
  std::uint64_t checksum_ = 0;
  std::vector<std::size_t> counts_;  // as their senders give them; by rank, or as in `subtree_`

  std::pair<Collective, int> tree_of_{Collective::barrier, 0};  // with its root
  algorithms::GatherNode node_;
  std::vector<int> subtree_;  // its ranks, starting with this one
  Trip counts_trip_;
  Trip blocks_trip_;
  std::vector<std::size_t> sizes_bytes_;  // of the trip that is being started
  std::vector<std::byte> short_blocks_;   // of the subtree, side by side
};

}  // namespace ringrun::detail
