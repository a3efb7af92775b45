#include "collectives/msccl/load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "collectives/msccl/xml.hpp"

namespace ringrun::detail {
namespace {

// FNV-1a over words. It guards against accidents, such as a stale copy on one host.
std::uint64_t digest_of(const Schedule& schedule) {
  std::uint64_t digest = 0xcbf29ce484222325;
  const auto mix = [&digest](auto... words) {
    ((digest = (digest ^ std::uint32_t(words)) * 0x100000001b3), ...);
  };
  mix(schedule.collective, schedule.root, schedule.in_place, schedule.out_of_place);
  for (const RankSchedule& rank : schedule.ranks) {
    mix(rank.chunks_per_block, rank.lanes.size());
    for (const Lane& lane : rank.lanes) {
      mix(lane.size());
      for (const Step& step : lane) {
        mix(step.chunks, step.sources.size(), step.sinks.size(), step.after.size());
        for (const Operand& source : step.sources) mix(source.place, source.index, source.peer);
        for (const Operand& sink : step.sinks) mix(sink.place, sink.index, sink.peer);
        for (const StepRef& other : step.after) mix(other.lane, other.step);
      }
    }
  }
  return digest;
}

}  // namespace

std::size_t imported_tile_bytes(const Schedule& schedule) {
  constexpr std::size_t kScratchBytes = 8 * kMiB;
  const std::size_t scratch_chunks =
      std::ranges::max_element(schedule.ranks, {}, &RankSchedule::scratch_chunks)->scratch_chunks;
  return std::clamp(kScratchBytes / (scratch_chunks + 1), 16 * kKiB, 256 * kKiB);
}

LoadedSchedule load_schedule(const std::string& path) {
  CheckedXml checked = read_msccl(read_file(path, kMaxXmlBytes), path);
  if (!checked.verification.valid()) {
    throw Error(
        Fault::invalid_argument,
        fmt::format("{} is a wrong schedule: {}", path, checked.verification.problems[0].message),
        "`ringrun verify` lists its problems");
  }
  const std::uint64_t digest = digest_of(checked.schedule);
  return {std::move(checked.schedule), checked.verification.facts, digest};
}

std::vector<LoadedSchedule> load_schedules(std::span<const std::string> paths) {
  std::vector<LoadedSchedule> loaded;
  std::map<std::string, std::string> path_for_calls;
  for (const std::string& path : paths) {
    const std::string calls = describe_calls(loaded.emplace_back(load_schedule(path)).schedule);
    const auto [earlier, is_new] = path_for_calls.emplace(calls, path);
    if (is_new) continue;
    throw Error(Fault::invalid_argument,
                fmt::format("the schedules {} and {} are both for {}", quote(earlier->second),
                            quote(path), calls),
                "give one for each collective and rank count");
  }
  return loaded;
}

std::string describe_calls(const Schedule& schedule) {
  return fmt::format("{} on {} ranks", name_of(schedule.collective), schedule.ranks.size());
}

}  // namespace ringrun::detail
