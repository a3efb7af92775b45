#include "launcher/job/restarts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/diagnosis/job_view.hpp"

namespace ringrun::detail {

Restarts::Restarts(const LaunchOptions& options, Job job, std::uint64_t job_id)
    : options_(options), job_(std::move(job)), job_id_(std::to_string(job_id)) {
  for (Host& host : std::exchange(job_.placement.spares, {})) spares_.push_back({std::move(host)});
}

void Restarts::introduce(Job& world) const {
  world.lost_daemons = aftermath_.lost_daemons;
  world.variables[control::kRunIdVariable] = job_id_;
  world.variables[control::kRestartCountVariable] = std::to_string(count_);
  // PyTorch takes the first for a sign of torchrun, and names folders by it. It must not get
  // TORCHELASTIC_USE_AGENT_STORE, with which rank 0 would serve no store.
  const Environment torchruns{{"TORCHELASTIC_RUN_ID", job_id_},
                              {"TORCHELASTIC_RESTART_COUNT", std::to_string(count_)},
                              {"TORCHELASTIC_MAX_RESTARTS", std::to_string(options_.max_restarts)}};
  for (const auto& variable : torchruns) {
    if (!options_.variables.contains(variable.first)) world.variables.insert(variable);
  }
}

void Restarts::note(const Aftermath& aftermath) {
  for (const auto& [host, trouble] : aftermath.troubles) {
    aftermath_.troubles[host] = std::max(aftermath_.troubles[host], trouble);
  }
  aftermath_.lost_daemons.insert(aftermath.lost_daemons.begin(), aftermath.lost_daemons.end());
  aftermath_.has_started_ranks |= aftermath.has_started_ranks;
}

// A host gives way only to one with less against it. Those that could not be started take turns,
// since any of them may be back.
std::vector<Restarts::Spare>::iterator Restarts::find_spare(HostTrouble trouble, int ranks) {
  const bool may_oversubscribe = options_.oversubscription != Oversubscription::refused;
  const auto drawbacks = [ranks](const Spare& spare) {
    return std::pair(spare.trouble, spare.host.slots < ranks);
  };
  auto best = spares_.end();
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    if (ranks > (may_oversubscribe ? spare->host.max_slots : spare->host.slots)) continue;
    if (spare->trouble >= trouble && trouble != HostTrouble::not_started) continue;
    if (best == spares_.end() || drawbacks(*spare) < drawbacks(*best)) best = spare;
  }
  return best;
}

Restarts::Announcement Restarts::advance() {
  constexpr std::chrono::seconds kFirstPause{1};
  constexpr std::chrono::seconds kLongestPause{30};
  Placement& placement = job_.placement;
  std::vector<std::vector<int>> ranks_on(placement.hosts.size());
  for (int rank = 0; rank < placement.size(); ++rank) {
    ranks_on[placement.host_of_rank[rank]].push_back(rank);
  }
  std::vector<std::pair<int, HostTrouble>> troubles(aftermath_.troubles.begin(),
                                                    aftermath_.troubles.end());
  aftermath_.troubles.clear();
  std::stable_sort(troubles.begin(), troubles.end(),
                   [](const auto& one, const auto& other) { return one.second > other.second; });

  bool is_promising = std::exchange(aftermath_.has_started_ranks, false);
  const bool has_spares = !spares_.empty();
  std::vector<Spare> replaced;
  std::vector<std::string> changes;
  for (const auto& [index, trouble] : troubles) {
    if (!has_spares) break;
    Host& host = placement.hosts[index];
    const std::vector<int>& ranks = ranks_on[index];
    const std::string name =
        ranks.empty() ? host.name : fmt::format("{} ({})", host.name, format_ranks(ranks));
    const auto spare = find_spare(trouble, static_cast<int>(ranks.size()));
    if (spare == spares_.end()) {
      changes.push_back("no spare can take the place of " + name);
      continue;
    }
    changes.push_back(fmt::format("{} takes the place of {}", spare->host.name, name));
    is_promising |= spare->trouble < trouble;
    replaced.push_back({std::exchange(host, std::move(spare->host)), trouble});
    spares_.erase(spare);
  }
  spares_.insert(spares_.end(), replaced.begin(), replaced.end());

  // A host that refuses connections while it boots would otherwise use up all restarts at once.
  pause_ =
      is_promising ? std::chrono::seconds(0) : std::clamp(2 * pause_, kFirstPause, kLongestPause);
  ++count_;
  return {fmt::format("restarting the job{} ({} of {}){}",
                      is_promising ? "" : fmt::format(" in {} s", pause_.count()), count_,
                      options_.max_restarts,
                      changes.size() == 1 ? "; " + changes[0] : control::indent_lines(changes)),
          pause_};
}

}  // namespace ringrun::detail
