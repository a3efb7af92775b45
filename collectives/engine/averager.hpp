// Runs an average on an algorithm that passes partial results from rank to rank.
//
// The message is cut into segments, which bounds the scratch space. Each is summed by the call's
// algorithm, in the type of MeanKernels::sum, and then divided into the output. The segment's input
// is kept until then, so if a floating-point sum overflows, the segment can be scaled down and
// summed again. All ranks must agree to do that. Where they all get the same sums, each can tell
// by itself; otherwise they vote.
//
// Reproducible sums and products of 16-bit floats take the same stages, with no division.
#pragma once

#include <cstdint>

#include "collectives/engine/executor.hpp"
#include "collectives/engine/planner.hpp"
#include "collectives/engine/staging.hpp"

namespace ringrun::detail {

class Averager {
 public:
  Averager(const Group& group, Planner& planner, Executor& executor)
      : group_(group), planner_(planner), executor_(executor) {}

  // Starts the executor on the first segment. `call` and `choice` stay in place until the end.
  void start(const Call& call, const Choice& choice);
  // Call this when the executor has finished. Restarts it, or returns false if the average is done.
  bool resume();

  bool has_used_rendezvous() const noexcept { return has_used_rendezvous_; }

 private:
  enum class Phase : std::uint8_t { summing, voting, summing_scaled, broadcasting };

  void sum_segment();
  void sum_scaled_segment(std::size_t means_done);
  void vote();
  bool finish_segment();
  void describe_segment(bool is_packed);
  template <typename Convert>
  void pack_segment(Mapping& space, Convert convert);
  void run_sum();

  // A reduce-scatter's input has a block for each rank, and any other has one.
  int blocks() const noexcept { return input_blocks(call_->collective, group_.size()); }
  int own_block() const noexcept { return blocks() == 1 ? 0 : group_.rank; }
  std::size_t segment() const noexcept { return first_element_ / full_segment_count_; }
  std::size_t block_count(int block) const noexcept;
  std::size_t segment_count(int block) const noexcept;
  const std::byte* segment_input(int block) const noexcept;
  // This rank's part of the segment's result, which is empty if it has no output.
  std::size_t mean_count() const noexcept;
  std::byte* means() const noexcept;
  std::byte* segment_output() const noexcept;
  int shares() const noexcept;
  int last_rank() const noexcept { return group_.size() - 1; }

  const Group& group_;
  Planner& planner_;
  Executor& executor_;

  const Call* call_ = nullptr;
  const Choice* choice_ = nullptr;
  const MeanKernels* kernels_ = nullptr;
  std::size_t longest_block_count_ = 0;
  std::size_t full_segment_count_ = 0;  // of elements from each block
  bool has_used_rendezvous_ = false;

  // The current segment.
  Phase phase_ = Phase::summing;
  std::size_t first_element_ = 0;
  Call sum_;
  UnevenBlocks sum_blocks_;
  const std::byte* sums_ = nullptr;  // unscaled
  std::size_t means_done_ = 0;
  std::byte any_overflow_{};

  Mapping sum_space_;
  Mapping scaled_sum_space_;
  Staging staging_;
};

}  // namespace ringrun::detail
