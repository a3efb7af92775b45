#include "runtime/control/diagnosis/call_search.hpp"

#include <algorithm>

namespace ringrun::detail::control {
namespace {

constexpr std::uint64_t kNoFurtherCall = 0;  // in place of a digest

std::optional<std::uint64_t> digest_at(const RankView& view, const CallId& id) {
  const History* history = view.history(id.context);
  if (history == nullptr) return std::nullopt;
  if (const ReportedCall* call = history->find(id.sequence)) return call->digest;
  const bool is_final = history->closed || (view.snapshot && view.snapshot->finalizing);
  return is_final && history->begun < id.sequence ? std::optional(kNoFurtherCall) : std::nullopt;
}

// The latest call before `sequence` at which a member stands, or 0.
std::uint64_t last_laggard_before(const JobView& job, std::uint64_t context,
                                  std::uint64_t sequence) {
  std::uint64_t last = 0;
  for (const RankView& view : job.ranks) {
    const History* history = view.history(context);
    if (history != nullptr && history->begun < sequence) last = std::max(last, history->begun);
  }
  return last;
}

}  // namespace

std::optional<Conflict> find_conflict(const JobView& job, const Probe& probe) {
  for (const std::uint64_t sequence : probe.sequences()) {
    std::optional<std::uint64_t> first_digest;
    int first_rank = 0;
    for (int rank = 0; rank < job.size(); ++rank) {
      const auto digest = digest_at(job.ranks[rank], {probe.context, sequence});
      if (!digest || digest == first_digest) continue;
      if (first_digest) return Conflict{probe.context, sequence, rank, first_rank};
      first_digest = digest;
      first_rank = rank;
    }
  }
  return std::nullopt;
}

// The difference is nearly always in the last few calls, so the first probe leaves no gaps.
CallSearch::CallSearch(const CallId& call)
    : call_(call),
      probe_{call.context, call.sequence, 1},
      floor_(call.sequence - std::min(call.sequence, kArchivedCalls)) {}

bool CallSearch::narrow(const JobView& job) {
  const std::vector<std::uint64_t> sequences = probe_.sequences();
  if (sequences.empty()) return false;
  const std::optional<Conflict> conflict = find_conflict(job, probe_);
  if (!conflict) {
    // The rank that differs may not have come this far.
    const std::uint64_t laggard = last_laggard_before(job, probe_.context, sequences.front());
    if (laggard <= floor_) {
      *this = CallSearch(call_);  // for ranks that have yet to answer
      return false;
    }
    probe_ = {probe_.context, laggard, 1};
    return true;
  }
  if (conflict->sequence > sequences.front()) floor_ = conflict->sequence - probe_.stride;
  if (conflict->sequence <= floor_ + 1 && probe_.stride == 1) return false;
  const std::uint64_t calls = conflict->sequence - std::min(floor_, conflict->sequence - 1);
  probe_ = {probe_.context, conflict->sequence, (calls + kHistoryCalls - 1) / kHistoryCalls};
  return true;
}

}  // namespace ringrun::detail::control
