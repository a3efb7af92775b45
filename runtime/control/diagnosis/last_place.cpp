#include "runtime/control/diagnosis/last_place.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ringrun::detail::control {

std::string infer_place(const JobView& job, int rank) {
  std::string after;
  for (const auto& [context, members] : job.members) {
    if (std::find(members.begin(), members.end(), rank) == members.end()) continue;
    const ReportedCall* earliest_open = nullptr;
    const ReportedCall* earliest_done = nullptr;
    bool may_be_far_behind = true;
    for (const int member : members) {
      const History* history = job.ranks[member].history(context);
      if (history == nullptr || history->recent.empty()) continue;
      may_be_far_behind &=
          history->recent.size() == kHistoryCalls &&
          std::ranges::none_of(history->recent, needs_every_rank, &ReportedCall::collective);
      const ReportedCall*& earliest =
          history->ended < history->begun ? earliest_open : earliest_done;
      const ReportedCall& latest = history->recent.back();
      if (earliest == nullptr || latest.sequence < earliest->sequence) earliest = &latest;
    }
    const auto place = [&, in = context](const char* word, const ReportedCall& call) {
      return fmt::format(" {} {}", may_be_far_behind ? "at or before" : word,
                         job.name_call(in, call));
    };
    if (earliest_open != nullptr) return place("during", *earliest_open);
    if (earliest_done != nullptr && (context == kWorldContext || after.empty())) {
      after = place("after", *earliest_done);
    }
  }
  return after;
}

}  // namespace ringrun::detail::control
