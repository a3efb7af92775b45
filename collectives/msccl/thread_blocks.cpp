#include <algorithm>
#include <map>
#include <optional>

#include "base/error.hpp"
#include "collectives/msccl/xml.hpp"
#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail {
namespace {

[[noreturn]] void cannot_express(const std::string& what) {
  throw Error(Fault::unsupported, "MSCCL XML cannot express " + what);
}

bool is_link(const Operand& operand) { return operand.place == Place::link; }

bool fits_one_block(const Lane& lane) {
  std::optional<Operand> from;
  std::optional<Operand> to;
  const auto agrees = [](std::optional<Operand>& stream, const Operand* link) {
    if (link != nullptr && !stream) stream = *link;
    return link == nullptr || *stream == *link;
  };
  for (const Step& step : lane) {
    if (!agrees(from, find_link(step.sources)) || !agrees(to, find_link(step.sinks))) return false;
  }
  return !from || !to || from->index == to->index;
}

// Turns one lane into thread blocks that run its steps in the same order.
class LaneSplitter {
 public:
  LaneSplitter(const Lane& lane, RankSchedule& rank)
      : lane_(lane), rank_(rank), whole_(fits_one_block(lane)) {}

  // Returns the last new step of each old one. Adds to `waits` the pairs (new step, old step that
  // it waits for).
  std::vector<std::optional<StepRef>> run(std::vector<std::pair<StepRef, StepRef>>& waits) {
    std::vector<std::optional<StepRef>> ends;
    std::vector<StepRef> awaited;
    if (whole_) block_for({});
    for (const Step& step : lane_) {
      check_expressible(step);
      awaited.insert(awaited.end(), step.after.begin(), step.after.end());
      if (step.chunks == 0) {
        ends.emplace_back();
        continue;
      }
      for (Step& part : decompose(step)) {
        const StepRef placed = append(std::move(part));
        for (const StepRef& other : awaited) waits.emplace_back(placed, other);
        awaited.clear();
      }
      ends.push_back(last_);
    }
    return ends;
  }

 private:
  static void check_expressible(const Step& step) {
    for (const auto* operands : {&step.sources, &step.sinks}) {
      for (const Operand& operand : *operands) {
        if (operand.place > Place::link) cannot_express("boards or the buffers of peers");
        if (is_link(operand) && step.chunks == 0) cannot_express("a message without data");
      }
    }
  }

  Operand temporary(int chunks) {
    if (chunks > temporary_chunks_) {
      temporary_ = {Place::scratch, rank_.scratch_chunks};
      temporary_chunks_ = chunks;
      rank_.scratch_chunks += chunks;
    }
    return temporary_;
  }

  // Assumes that the operator commutes, since MSCCL cannot express the order of two operands.
  std::vector<Step> decompose(const Step& step) {
    std::vector<Operand> sources = step.sources;
    std::vector<Operand> sinks = step.sinks;
    const bool receives = find_link(sources) != nullptr;
    const bool sends = find_link(sinks) != nullptr;
    std::ranges::stable_sort(sinks, {}, is_link);
    if (sources.size() == 2 && (is_link(sources[0]) || sources[1] == sinks[0]) &&
        !is_link(sources[1])) {
      std::swap(sources[0], sources[1]);
    }
    const bool reduces_in_one_step =
        sources.size() == 1 || (sources.size() == 2 && (receives || sources[0] == sinks[0]));
    const bool stores = !is_link(sinks[0]);
    const bool can_send_too =
        receives ? whole_ && (stores || sources.size() == 2) : !stores && sources.size() == 1;

    std::vector<Step> parts;
    const auto add = [&](std::vector<Operand> from, std::vector<Operand> to) {
      parts.push_back({std::move(from), std::move(to), step.chunks, {}, step.sized_like});
    };
    if (reduces_in_one_step && sinks.size() <= 1U + (stores && sends) && (!sends || can_send_too)) {
      add(sources, sinks);
      return parts;
    }
    const Operand result = reduces_in_one_step && stores ? sinks[0] : temporary(step.chunks);
    if (reduces_in_one_step) {
      add(sources, {result});
    } else {
      add({sources[0]}, {result});
      for (std::size_t index = 1; index < sources.size(); ++index) {
        add({result, sources[index]}, {result});
      }
    }
    for (const Operand& sink : sinks) {
      if (sink != result) add({result}, {sink});
    }
    return parts;
  }

  int block_for(const Step& step) {
    std::tuple<int, int, int> stream{};  // direction, peer and channel; all 0 for local work
    if (!whole_) {
      if (const Operand* link = find_link(step.sources)) stream = {1, link->peer, link->index};
      if (const Operand* link = find_link(step.sinks)) stream = {2, link->peer, link->index};
    }
    const auto [block, added] = blocks_.try_emplace(stream, int(rank_.lanes.size()));
    if (added) rank_.lanes.emplace_back();
    return block->second;
  }

  StepRef append(Step step) {
    const int block = block_for(step);
    if (last_ && last_->lane != block) step.after.push_back(*last_);
    rank_.lanes[block].push_back(std::move(step));
    return last_.emplace(StepRef{block, int(rank_.lanes[block].size()) - 1});
  }

  const Lane& lane_;
  RankSchedule& rank_;
  bool whole_;
  std::map<std::tuple<int, int, int>, int> blocks_;
  std::optional<StepRef> last_;
  Operand temporary_;
  int temporary_chunks_ = 0;
};

RankSchedule split_lanes(const RankSchedule& original) {
  RankSchedule rank{original.chunks_per_block, original.scratch_chunks};
  std::vector<std::pair<StepRef, StepRef>> waits;
  std::vector<std::vector<std::optional<StepRef>>> ends;
  ends.reserve(original.lanes.size());
  for (const Lane& lane : original.lanes) ends.push_back(LaneSplitter(lane, rank).run(waits));
  for (const auto& [waiter, old] : waits) {
    const std::optional<StepRef>& end = ends[old.lane][old.step];
    if (!end) cannot_express("a wait for a step that moves no data");
    rank.lanes[waiter.lane][waiter.step].after.push_back(*end);
  }
  return rank;
}

}  // namespace

Schedule to_thread_blocks(const Schedule& schedule) {
  Schedule result{schedule.name, schedule.collective, schedule.root, schedule.in_place,
                  schedule.out_of_place};
  for (const RankSchedule& rank : schedule.ranks) result.ranks.push_back(split_lanes(rank));
  return result;
}

}  // namespace ringrun::detail
