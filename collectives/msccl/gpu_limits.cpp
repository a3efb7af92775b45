#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "collectives/msccl/block_layout.hpp"
#include "collectives/msccl/xml.hpp"

namespace ringrun::detail {
namespace {

enum Measure : std::uint8_t {
  kSteps,
  kBlocks,
  kChannels,
  kBlocksPerChannel,
  kCount,
  kElements,
  kOffset,
  kAwaitedBlock,
  kRanks,
  kMeasures
};
using Measures = std::array<int, kMeasures>;

constexpr std::array<std::string_view, kMeasures> kMeasureNames{
    "steps in a thread block",
    "thread blocks in a rank",
    "channels",
    "thread blocks that send, or that receive, on a channel",
    "chunks in a step",
    "XML elements for a rank",
    "chunks in a buffer",
    "thread blocks up to the last that is waited for",
    "ranks"};

struct GpuExecutor {
  std::string_view name;
  Measures limits;
};

constexpr int kNotKnown = std::numeric_limits<int>::max();
constexpr std::array<GpuExecutor, kExecutorKeys.size()> kExecutors{{
    {"MSCCL 1", {256, 216, 32, 32, 71, 4096, 32768, 128, 1024}},
    {"Azure", {64, 1024, 32, 32, 71, 4096, 32768, 128, 1024}},
    {"RCCL", {64, 64, 128, 32, 71, kNotKnown, kNotKnown, kNotKnown, kNotKnown}},
}};

Measures measure_schedule(const Schedule& schedule) {
  Measures most{};
  const auto raise = [&most](Measure what, int value) { most[what] = std::max(most[what], value); };
  const int ranks = int(schedule.ranks.size());
  raise(kRanks, ranks);
  for (const RankSchedule& rank : schedule.ranks) {
    raise(kBlocks, int(rank.lanes.size()));
    raise(kOffset, rank.scratch_chunks);
    raise(kOffset, most_blocks(schedule.collective, ranks) * rank.chunks_per_block);
    int elements = 1 + ranks;  // a rank keeps <algo> and every <gpu>, but only its own children
    std::map<int, int> senders;
    std::map<int, int> receivers;
    for (const BlockLayout& block : lay_out_blocks(rank)) {
      elements += 1 + block.elements;
      raise(kSteps, block.elements);
      raise(kChannels, block.channel + 1);
      if (block.send >= 0) raise(kBlocksPerChannel, ++senders[block.channel]);
      if (block.recv >= 0) raise(kBlocksPerChannel, ++receivers[block.channel]);
    }
    raise(kElements, elements);
    for (const Lane& lane : rank.lanes) {
      for (const Step& step : lane) {
        raise(kCount, step.chunks);
        for (const StepRef& other : step.after) raise(kAwaitedBlock, other.lane + 1);
      }
    }
  }
  return most;
}

}  // namespace

std::vector<ExecutorFit> fit_gpu_executors(const Schedule& schedule) {
  const Measures most = measure_schedule(schedule);
  std::vector<ExecutorFit> fits;
  for (const GpuExecutor& executor : kExecutors) {
    ExecutorFit& fit = fits.emplace_back(ExecutorFit{kExecutorKeys[fits.size()], executor.name});
    for (std::size_t what = 0; what < kMeasures && fit.exceeded.empty(); ++what) {
      if (most[what] <= executor.limits[what]) continue;
      fit.exceeded =
          fmt::format("{} {}, above {}", most[what], kMeasureNames[what], executor.limits[what]);
    }
  }
  return fits;
}

}  // namespace ringrun::detail
