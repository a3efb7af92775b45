#include "collectives/engine/sparse_call.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/pipeline.hpp"

namespace ringrun::detail {
namespace {

// For one pair of ranks, different sizes give different results, so a single mismatch always shows.
std::uint64_t block_checksum(int sender, int receiver, std::size_t bytes) {
  const std::uint64_t pair = mix(mix(0, sender), receiver);
  return mix(mix(pair, bytes), pair) - mix(mix(pair, 0), pair);
}

std::byte* bytes_at(void* data) { return static_cast<std::byte*>(data); }

}  // namespace

void SparseCall::start(const Call& call, const Plan& direct) {
  call_ = &call;
  direct_ = &direct;
  if (call.collective == Collective::all_to_all) return add_checksums();
  if (tree_of_ != std::pair(call.collective, call.root)) find_place_in_tree();
  send_counts();
}

bool SparseCall::resume() {
  switch (phase_) {
    case Phase::checksum:
      if (checksum_ == 0) break;
      exchange_all_counts();
      return true;
    case Phase::all_counts: compare_with_own_blocks(nullptr); break;
    case Phase::tree_counts: send_short_blocks(); return true;
    case Phase::tree_blocks:
      if (is_root() == gathers()) copy_short_blocks();
      break;
  }
  return false;
}

void SparseCall::add_checksums() {
  const UnevenBlocks& blocks = *call_->uneven;
  checksum_ = 0;
  for (int peer = 0; peer < group_.size(); ++peer) {
    if (const std::size_t bytes = blocks.input.counts[peer])
      checksum_ += block_checksum(group_.rank, peer, bytes);
    if (const std::size_t bytes = blocks.output.counts[peer])
      checksum_ -= block_checksum(peer, group_.rank, bytes);
  }
  phase_ = Phase::checksum;
  const Reducer& sum = builtin_reducer(DataType::u64, ReduceOp::sum);
  executor_.start(
      planner_.inner_plan({.collective = Collective::all_reduce, .count = 1, .reducer = &sum}),
      bytes_at(&checksum_), bytes_at(&checksum_), &sum);
}

void SparseCall::exchange_all_counts() {
  phase_ = Phase::all_counts;
  counts_ = call_->uneven->input.counts;
  executor_.start(
      planner_.inner_plan({.collective = Collective::all_to_all, .count = sizeof(std::size_t)}),
      bytes_at(counts_.data()), bytes_at(counts_.data()), nullptr);
}

// `ranks` are the senders of `counts_`; null for all, in their order.
void SparseCall::compare_with_own_blocks(const std::vector<int>* ranks) const {
  for (std::size_t index = 0; index < counts_.size(); ++index) {
    const std::size_t sender = ranks != nullptr ? std::size_t((*ranks)[index]) : index;
    const std::size_t expected_bytes = call_->uneven->output.counts[sender];
    if (counts_[index] != expected_bytes)
      agreement_.refuse_size(group_.world_ranks[sender], counts_[index], expected_bytes);
  }
}

void SparseCall::find_place_in_tree() {
  const algorithms::Team team = algorithms::team_in_host_order(
      {call_->collective, group_.rank, call_->root, group_.host_of_rank}, call_->root);
  node_ = algorithms::gather_node(team);
  const auto own = team.members.begin() + node_.own.first;
  subtree_.assign(own, own + node_.own.members);
  counts_trip_.sizes_bytes.clear();
  blocks_trip_.sizes_bytes.clear();
  tree_of_ = {call_->collective, call_->root};
}

void SparseCall::send_counts() {
  phase_ = Phase::tree_counts;
  counts_.assign(subtree_.size(), call_->count);
  if (is_root() && !gathers()) {
    std::ranges::transform(subtree_, counts_.begin(),
                           [this](int rank) { return call_->uneven->input.counts[rank]; });
  }
  start_trip(counts_trip_, bytes_at(counts_.data()),
             [](std::size_t) { return sizeof(std::size_t); });
}

void SparseCall::send_short_blocks() {
  if (is_root() && gathers()) compare_with_own_blocks(&subtree_);
  if (counts_[0] != call_->count)
    agreement_.refuse_size(group_.world_ranks[call_->root], counts_[0], call_->count);

  phase_ = Phase::tree_blocks;
  std::size_t total_bytes = 0;
  for (std::size_t member = 0; member < subtree_.size(); ++member)
    total_bytes += bytes_in_tree(member);
  short_blocks_.resize(total_bytes);
  if (is_root() != gathers()) copy_short_blocks();
  start_trip(blocks_trip_, short_blocks_.data(),
             [this](std::size_t member) { return bytes_in_tree(member); });
}

// `buffer` has the parts of the subtree's members side by side.
template <typename SizeOf>
void SparseCall::start_trip(Trip& trip, std::byte* buffer, SizeOf size_of) {
  sizes_bytes_.assign(1, size_of(0));
  std::size_t member = 1;
  for (const algorithms::Subtree child : node_.children) {
    std::size_t& child_bytes = sizes_bytes_.emplace_back();
    for (const std::size_t end = member + child.members; member < end; ++member)
      child_bytes += size_of(member);
  }
  if (trip.sizes_bytes != sizes_bytes_) trip = {sizes_bytes_, plan_trip(sizes_bytes_)};
  // A rank that only sends may run as far ahead as without the tree.
  trip.plan.least_window_bytes =
      std::max(trip.plan.least_window_bytes, direct_->least_window_bytes);
  executor_.start(trip.plan, buffer, buffer, nullptr);
}

// Each message is a block of the output. That of the parent spans all others, so there is one tile.
Plan SparseCall::plan_trip(const std::vector<std::size_t>& sizes_bytes) {
  using algorithms::link, algorithms::output;
  UnevenBlocks messages;
  Lane lane;
  const auto add = [&](std::size_t offset_bytes, std::size_t bytes, int peer, bool receives) {
    if (bytes == 0) return;
    Step& step = lane.emplace_back(Step{{output(int(lane.size()))}, {link(peer)}});
    if (receives) std::swap(step.sources, step.sinks);
    messages.output.counts.push_back(bytes);
    messages.output.offsets_bytes.push_back(std::ptrdiff_t(offset_bytes));
  };
  std::size_t total_bytes = sizes_bytes[0];
  for (std::size_t child = 0; child < node_.children.size(); ++child) {
    add(total_bytes, sizes_bytes[child + 1],
        subtree_[node_.children[child].first - node_.own.first], gathers());
    total_bytes += sizes_bytes[child + 1];
  }
  if (node_.parent) add(0, total_bytes, *node_.parent, !gathers());
  if (!gathers()) std::ranges::reverse(lane);
  return make_plan({.lanes = {lane}}, {.collective = call_->collective, .uneven = &messages},
                   group_, SIZE_MAX);
}

// The root's own block and the long ones are left to the direct plan.
std::size_t SparseCall::bytes_in_tree(std::size_t member) const noexcept {
  const bool travels =
      subtree_[member] != call_->root && counts_[member] <= algorithms::kTreeBlockBytes;
  return travels ? counts_[member] : 0;
}

// Between `short_blocks_` and the caller's buffer: the root copies all blocks, and others their
// own.
void SparseCall::copy_short_blocks() {
  const Call& call = *call_;
  const bool takes = is_root() == gathers();
  const Blocks& blocks = gathers() ? call.uneven->output : call.uneven->input;
  const auto copy = [&call](std::byte* to, const std::byte* from, std::size_t bytes) {
    if (call.device != nullptr) return gpu::copy_and_wait(to, from, bytes);
    std::memcpy(to, from, bytes);
  };
  std::byte* packed = short_blocks_.data();
  for (std::size_t member = 0; member < (is_root() ? subtree_.size() : 1); ++member) {
    const std::size_t bytes = bytes_in_tree(member);
    if (bytes == 0) continue;
    const std::ptrdiff_t offset_bytes = is_root() ? blocks.offsets_bytes[subtree_[member]] : 0;
    if (takes && call.packs(call.output)) {
      call.packer->unpack(packed, call.output + offset_bytes, bytes);
    } else if (takes) {
      copy(call.output + offset_bytes, packed, bytes);
    } else if (call.packs(call.input)) {
      call.packer->pack(call.input + offset_bytes, packed, bytes);
    } else {
      copy(packed, call.input + offset_bytes, bytes);
    }
    packed += bytes;
  }
}

}  // namespace ringrun::detail
