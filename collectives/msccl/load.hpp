// What the runtime needs of MSCCL XML.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/mapping.hpp"
#include "collectives/verifier/verifier.hpp"

namespace ringrun::detail {

// What holds for all ranks of a schedule from a file.
struct ScheduleSummary {
  Collective collective = Collective::all_reduce;
  int ranks = 0;
  int root = 0;
  bool in_place = false;
  bool out_of_place = false;
  ScheduleFacts facts;
  std::size_t tile_bytes = 0;
  std::uint64_t digest = 0;  // of the steps: equal on two ranks that loaded the same schedule
};

// A verified schedule, packed with no pointers so that the ranks of a host can share one copy.
// It uses only input, output, scratch and links.
class LoadedSchedule : public ScheduleSummary {
 public:
  LoadedSchedule(const Schedule& schedule, const ScheduleFacts& proven);
  // `packed` starts with what packed() gave in another process of this job.
  explicit LoadedSchedule(Mapping packed);

  std::span<const std::byte> packed() const noexcept { return {packed_->data(), packed_->size()}; }
  RankSchedule steps_of(int rank) const;

 private:
  // The summary, where the words of each rank start, and the words.
  std::shared_ptr<const Mapping> packed_;
};

// The longest tile with which a schedule from a file runs. Scratch holds a tile for each of its
// chunks, so tiles shrink where it has many.
std::size_t imported_tile_bytes(const Schedule& schedule);

// Reads and verifies a file. One that is unreadable, malformed or wrong throws
// Fault::invalid_argument with the file and the place.
LoadedSchedule load_schedule(const std::string& path);
// In the order given. Two that are for the same collective and rank count are refused.
std::vector<LoadedSchedule> load_schedules(
    std::span<const std::string> paths,
    const std::function<LoadedSchedule(const std::string& path)>& load = load_schedule);

std::string describe_calls(const ScheduleSummary& schedule);  // "all_reduce on 3 ranks"

}  // namespace ringrun::detail
