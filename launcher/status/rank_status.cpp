#include "launcher/status/rank_status.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

namespace ringrun::detail {
namespace {

using ContextsByParty = std::unordered_map<control::Party, std::uint64_t>;

const control::ReportedWait* present_wait(const control::RankView& view) {
  const bool waits = view.phase == control::Phase::running && view.can_answer() && view.snapshot &&
                     view.snapshot->waiting;
  return waits ? &*view.snapshot->waiting : nullptr;
}

const char* state_of_rank(const control::RankView& view) {
  if (view.wait_status) return "ended";
  if (view.stop_signal != 0) return "stopped";
  if (view.pid == 0) return "starting";
  if (!view.joined()) return "running";
  if (!view.snapshot) return "silent";
  return view.phase != control::Phase::running || present_wait(view) != nullptr ? "waiting"
                                                                                : "running";
}

// Calls carry no times, so of several communicators this takes the one that was busiest of late.
nlohmann::ordered_json last_call_of(const control::JobView& job, const control::RankView& view,
                                    std::uint64_t busiest_context) {
  if (view.phase == control::Phase::joining) return job.name_init();
  if (view.phase == control::Phase::finalizing || view.phase == control::Phase::finalized)
    return job.name_finalize();
  if (const control::ReportedWait* wait = present_wait(view)) return wait->call;
  for (const std::uint64_t context : {busiest_context, kWorldContext}) {
    const control::History* history = view.history(context);
    if (history == nullptr || history->recent.empty()) continue;
    const control::ReportedCall& call = history->recent.back();
    return fmt::format("{} #{}", job.name_function(call), call.sequence);
  }
  return nullptr;
}

}  // namespace

void add_rank_statuses(const control::Coordinator& coordinator, int world, std::string& entries) {
  const control::JobView& job = coordinator.job();
  const control::Accounts accounts = coordinator.accounts();
  ContextsByParty contexts;
  for (const auto& [context, members] : job.members)
    contexts[control::party_of_context(context)] = context;
  for (int rank = 0; rank < job.size(); ++rank) {
    const control::RankView& view = job.ranks[rank];
    const control::RankAccount& account = accounts.ranks[rank];
    const nlohmann::ordered_json entry{
        {"rank", rank},
        {"world", world},
        {"host", view.host},
        {"pid", view.pid > 0 ? nlohmann::ordered_json(view.pid) : nlohmann::ordered_json()},
        {"state", state_of_rank(view)},
        {"last_call", last_call_of(job, view, contexts[coordinator.busiest_communicator(rank)])},
        {"waited_seconds", account.waited_seconds},
        {"kept_waiting_seconds", account.kept_waiting_seconds},
        {"straggler", std::ranges::binary_search(accounts.stragglers, rank)}};
    if (!entries.empty()) entries += ',';
    entries += entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

}  // namespace ringrun::detail
