#include "collectives/engine/demands.hpp"

#include "collectives/algorithms/gather_tree.hpp"

namespace ringrun::detail {

const MeanKernels* partial_kernels(const Call& call, bool reproducible) {
  if (call.reducer == nullptr) return nullptr;
  if (call.reducer->mean != nullptr) return call.reducer->mean;
  return reproducible ? call.reducer->widened : nullptr;
}

void demand_order(const Call& call, bool reproducible, CallTraits& traits) {
  if (call.reducer == nullptr) return;
  if (!call.reducer->commutative) traits.order = ReductionOrder::rank_order;
  // Ranks may give different types for no elements, and must still choose the same algorithm.
  if (!reproducible || (call.reducer->is_exact && traits.bytes > 0)) return;
  traits.order = ReductionOrder::left_to_right;
  const MeanKernels* kernels = partial_kernels(call, true);
  if (kernels == nullptr || traits.bytes == 0) return;
  traits.partial_width = int(kernels->sum.element_bytes / call.element_bytes());
  // In stages, a scan would change the NaNs that its first rank only copies, and scale an average
  // that overflows by the ranks of the job rather than by the shares of each result.
  if (call.collective == Collective::scan || call.collective == Collective::exclusive_scan)
    traits.order = ReductionOrder::one_pass;
}

std::string why_not_imported(const LoadedSchedule& imported, const Call& call,
                             const CallTraits& traits) {
  const ScheduleFacts& facts = imported.facts;
  if (imported.collective != call.collective || imported.ranks != traits.ranks)
    return "is for " + describe_calls(imported);
  if (has_root(call.collective) && imported.root != call.root) return "has another root";
  if (traits.order > ReductionOrder::rank_order) return "is not reproducible";
  if (traits.order == ReductionOrder::rank_order && !facts.keeps_rank_order)
    return "does not keep rank order";
  const bool runs_as_it_is = imported.in_place && imported.out_of_place && !facts.writes_input &&
                             !facts.writes_input_in_place && facts.uneven_chunks &&
                             facts.uneven_blocks;
  if (traits.uneven && (call.has_private_counts() || !runs_as_it_is))
    return "needs blocks of one size";
  return "";
}

RankSchedule direct_steps(const RankSchedule& schedule, const Call& call) {
  const std::size_t most_indirect_bytes =
      has_root(call.collective) ? algorithms::kTreeBlockBytes : 0;
  const auto bytes_of_block = [&call](const Blocks& blocks, const Operand& block) {
    return blocks.counts.empty() ? call.count : blocks.counts[block.index];
  };
  RankSchedule direct{.lanes = {Lane()}};
  for (const Step& step : schedule.lanes.front()) {
    const Operand& source = step.sources.front();
    const Operand& sink = step.sinks.front();
    const std::size_t bytes = source.place == Place::link
                                  ? bytes_of_block(call.uneven->output, sink)
                                  : bytes_of_block(call.uneven->input, source);
    const bool is_own_block = source.place != Place::link && sink.place != Place::link;
    if (is_own_block || bytes > most_indirect_bytes) direct.lanes.front().push_back(step);
  }
  return direct;
}

}  // namespace ringrun::detail
