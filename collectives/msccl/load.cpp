#include "collectives/msccl/load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "collectives/msccl/xml.hpp"

namespace ringrun::detail {
namespace {

using Words = std::vector<std::int32_t>;

// FNV-1a over words. It guards against accidents, such as a stale copy on one host.
std::uint64_t digest_of(const Schedule& schedule, const Words& words) {
  std::uint64_t digest = 0xcbf29ce484222325;
  const auto mix = [&digest](auto word) {
    digest = (digest ^ std::uint32_t(word)) * 0x100000001b3;
  };
  for (const int word : {int(schedule.collective), schedule.root, int(schedule.in_place),
                         int(schedule.out_of_place)})
    mix(word);
  std::ranges::for_each(words, mix);
  return digest;
}

// Shows each number of a rank's schedule to `number`, and each list to `length` before its items.
// One walk thus serves for packing and for unpacking.
void walk_schedule(auto& rank, auto number, auto length) {
  const auto each = [&length](auto& list, auto visit) {
    length(list);
    for (auto& item : list) visit(item);
  };
  const auto numbers = [&number](auto&... fields) { (number(fields), ...); };
  const auto operand = [&](auto& one) { numbers(one.place, one.index, one.peer); };
  numbers(rank.chunks_per_block, rank.scratch_chunks);
  each(rank.lanes, [&](auto& lane) {
    each(lane, [&](auto& step) {
      numbers(step.chunks);
      each(step.sources, operand);
      each(step.sinks, operand);
      each(step.after, [&](auto& other) { numbers(other.lane, other.step); });
      each(step.sized_like, number);
    });
  });
}

}  // namespace

LoadedSchedule::LoadedSchedule(const Schedule& schedule, const ScheduleFacts& proven)
    : ScheduleSummary{schedule.collective,
                      int(schedule.ranks.size()),
                      schedule.root,
                      schedule.in_place,
                      schedule.out_of_place,
                      proven,
                      imported_tile_bytes(schedule)} {
  Words words;
  std::vector<std::size_t> offsets_bytes;
  const std::size_t head_bytes = sizeof(ScheduleSummary) + ranks * sizeof(std::size_t);
  for (const RankSchedule& rank : schedule.ranks) {
    offsets_bytes.push_back(head_bytes + std::span(words).size_bytes());
    walk_schedule(
        rank, [&](auto field) { words.push_back(std::int32_t(field)); },
        [&](const auto& list) { words.push_back(std::int32_t(list.size())); });
  }
  digest = digest_of(schedule, words);

  Mapping packed =
      Mapping::anonymous(round_up(head_bytes + std::span(words).size_bytes(), page_bytes()));
  const ScheduleSummary summary = *this;
  std::memcpy(packed.data(), &summary, sizeof summary);
  std::memcpy(packed.data() + sizeof summary, offsets_bytes.data(), head_bytes - sizeof summary);
  std::memcpy(packed.data() + head_bytes, words.data(), std::span(words).size_bytes());
  packed_ = std::make_shared<const Mapping>(std::move(packed));
}

LoadedSchedule::LoadedSchedule(Mapping packed)
    : ScheduleSummary(*reinterpret_cast<const ScheduleSummary*>(packed.data())),
      packed_(std::make_shared<const Mapping>(std::move(packed))) {}

RankSchedule LoadedSchedule::steps_of(int rank) const {
  const auto* offsets_bytes =
      reinterpret_cast<const std::size_t*>(packed_->data() + sizeof(ScheduleSummary));
  const auto* word = reinterpret_cast<const std::int32_t*>(packed_->data() + offsets_bytes[rank]);
  RankSchedule steps;
  walk_schedule(
      steps, [&word]<typename Field>(Field& field) { field = Field(*word++); },
      [&word](auto& list) { list.resize(*word++); });
  return steps;
}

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
  return {checked.schedule, checked.verification.facts};
}

std::vector<LoadedSchedule> load_schedules(
    std::span<const std::string> paths,
    const std::function<LoadedSchedule(const std::string& path)>& load) {
  std::vector<LoadedSchedule> loaded;
  std::map<std::string, std::string> path_for_calls;
  for (const std::string& path : paths) {
    const std::string calls = describe_calls(loaded.emplace_back(load(path)));
    const auto [earlier, is_new] = path_for_calls.emplace(calls, path);
    if (is_new) continue;
    throw Error(Fault::invalid_argument,
                fmt::format("the schedules {} and {} are both for {}", quote(earlier->second),
                            quote(path), calls),
                "give one for each collective and rank count");
  }
  return loaded;
}

std::string describe_calls(const ScheduleSummary& schedule) {
  return fmt::format("{} on {} ranks", name_of(schedule.collective), schedule.ranks);
}

}  // namespace ringrun::detail
