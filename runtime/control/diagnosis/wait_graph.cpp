#include "runtime/control/diagnosis/wait_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

// Ranks that wait in the same call. They are one node of the graph: within a collective all wait
// for each other, which is no cycle.
struct Party {
  std::vector<int> ranks;
  std::string call;
  std::uint64_t context = kWorldContext;
  double seconds = 0;     // the longest of their waits
  std::set<int> awaited;  // never one of `ranks`, unless a rank awaits its own message
  bool any_will_do = false;
};

constexpr int kNoParty = -1;

struct WaitGraph {
  std::vector<Party> parties;
  std::vector<int> party_of;  // by rank
};

// The links of a collective name neighbours, but the histories show who has not made the call.
void await_absentees(const JobView& job, Party& party) {
  for (const int rank : party.ranks) party.awaited.erase(rank);
  const History* own = job.ranks[party.ranks[0]].history(party.context);
  const auto members = job.members.find(party.context);
  if (own == nullptr || own->recent.empty() || members == job.members.end()) return;
  std::set<int> absent, absent_and_needed;
  for (const int rank : members->second) {
    const History* history = job.ranks[rank].history(party.context);
    if (history != nullptr && history->begun >= own->begun) continue;
    absent.insert(rank);
    if (party.awaited.contains(rank)) absent_and_needed.insert(rank);
  }
  // A call with a root may well complete here without some of the members.
  if (has_root(own->recent.back().collective) && !absent_and_needed.empty()) {
    party.awaited = absent_and_needed;
  } else if (!absent.empty()) {
    party.awaited = absent;
  }
}

void add_phase_party(const JobView& job, Phase phase, const char* call, WaitGraph& graph) {
  Party party{.call = call};
  for (int rank = 0; rank < job.size(); ++rank) {
    const RankView& view = job.ranks[rank];
    if (view.phase != phase) {
      party.awaited.insert(rank);
    } else {
      party.ranks.push_back(rank);
      party.seconds = std::max(party.seconds, view.phase_seconds);
      graph.party_of[rank] = static_cast<int>(graph.parties.size());
    }
  }
  if (!party.ranks.empty()) graph.parties.push_back(std::move(party));
}

WaitGraph build_wait_graph(const JobView& job) {
  WaitGraph graph{.party_of = std::vector<int>(job.ranks.size(), kNoParty)};
  std::map<std::pair<std::uint64_t, std::string>, int> collectives;
  for (int rank = 0; rank < job.size(); ++rank) {
    const RankView& view = job.ranks[rank];
    if (view.phase != Phase::running || !view.snapshot || !view.snapshot->waiting) continue;
    const Waiting& waiting = *view.snapshot->waiting;
    auto index = static_cast<int>(graph.parties.size());
    if (waiting.collective) {
      index = collectives.try_emplace({waiting.context, waiting.call}, index).first->second;
    }
    if (index == std::ssize(graph.parties)) {
      graph.parties.push_back({.call = waiting.call + job.name_communicator(waiting.context),
                               .context = waiting.context,
                               .any_will_do = waiting.any_peer && !waiting.collective});
    }
    Party& party = graph.parties[index];
    party.ranks.push_back(rank);
    party.seconds = std::max(party.seconds, waiting.seconds);
    party.awaited.insert(waiting.peers.begin(), waiting.peers.end());
    if (party.any_will_do && party.awaited.size() > 1) party.awaited.erase(rank);
    graph.party_of[rank] = index;
  }
  for (const auto& [call, index] : collectives) await_absentees(job, graph.parties[index]);
  add_phase_party(job, Phase::joining, "init", graph);
  add_phase_party(job, Phase::finalizing, "finalize", graph);
  return graph;
}

// Which parties cannot go on whatever the ranks outside them do: suppose that those all act, and
// release every party whose wait that would end, and so on.
std::vector<bool> find_deadlocked(const WaitGraph& graph, double least_seconds) {
  std::vector<std::vector<int>> watchers(graph.party_of.size());
  std::vector<std::size_t> needs(graph.parties.size());
  std::vector<bool> deadlocked(graph.parties.size(), true);
  std::vector<int> acting;
  const auto release = [&](int index) {
    deadlocked[index] = false;
    const std::vector<int>& ranks = graph.parties[index].ranks;
    acting.insert(acting.end(), ranks.begin(), ranks.end());
  };
  for (int index = 0; index < std::ssize(graph.parties); ++index) {
    const Party& party = graph.parties[index];
    for (const int rank : party.awaited) watchers[rank].push_back(index);
    needs[index] = party.any_will_do ? 1 : party.awaited.size();
    // Ranks answer a survey at different moments, so a young wait may be over already.
    if (party.awaited.empty() || party.seconds < std::min(least_seconds, 1.0) / 2) release(index);
  }
  for (int rank = 0; rank < std::ssize(graph.party_of); ++rank) {
    if (graph.party_of[rank] == kNoParty) acting.push_back(rank);
  }
  while (!acting.empty()) {
    const int rank = acting.back();
    acting.pop_back();
    for (const int index : watchers[rank]) {
      if (deadlocked[index] && --needs[index] == 0) release(index);
    }
  }
  return deadlocked;
}

std::string describe_party(const Party& party) {
  std::string text =
      fmt::format("{}{} waited {} in {}", format_ranks(party.ranks),
                  agree(party.ranks, " has", " have"), format_duration(party.seconds), party.call);
  const std::string awaited = format_ranks({party.awaited.begin(), party.awaited.end()});
  const bool named_in_call = party.call.find(awaited + " with") != std::string::npos;
  if (party.awaited.empty() || named_in_call) return text;
  return text + (party.any_will_do && party.awaited.size() > 1 ? " for any of " : " for ") +
         awaited;
}

// Every deadlocked party awaits another, so a walk among them comes back on itself.
Stall describe_cycle(const JobView& job, const WaitGraph& graph,
                     const std::vector<bool>& deadlocked, int start) {
  std::vector<int> path;
  std::vector<bool> visited(graph.parties.size());
  int index = start;
  for (; !visited[index];) {
    visited[index] = true;
    path.push_back(index);
    const std::set<int>& awaited = graph.parties[index].awaited;
    index = graph.party_of[*std::find_if(awaited.begin(), awaited.end(), [&](int rank) {
      return graph.party_of[rank] != kNoParty && deadlocked[graph.party_of[rank]];
    })];
  }
  path.erase(path.begin(), std::find(path.begin(), path.end(), index));
  const auto by_lowest_rank = [&](int left, int right) {
    return graph.parties[left].ranks[0] < graph.parties[right].ranks[0];
  };
  std::rotate(path.begin(), std::min_element(path.begin(), path.end(), by_lowest_rank), path.end());

  constexpr std::size_t kMostLinks = 16;
  Stall stall{.kind = Stall::Kind::cycle};
  std::string chain;
  std::vector<std::string> lines;
  for (const int member : path) {
    const Party& party = graph.parties[member];
    stall.culprits.insert(stall.culprits.end(), party.ranks.begin(), party.ranks.end());
    if (lines.size() < kMostLinks) chain += format_ranks(party.ranks) + " -> ";
    if (lines.size() == kMostLinks) chain += "... -> ";
    lines.push_back(describe_party(party));
  }
  std::sort(stall.culprits.begin(), stall.culprits.end());
  stall.text = fmt::format("{}{} in a cycle: {}{}{}", job.name_ranks(stall.culprits),
                           agree(stall.culprits, " waits", " wait"), chain,
                           format_ranks(graph.parties[path[0]].ranks), indent_lines(lines));
  return stall;
}

std::string describe_last_call(const JobView& job, const RankView& view, std::uint64_t context) {
  for (const std::uint64_t candidate : {context, kWorldContext}) {
    const History* history = view.history(candidate);
    if (history == nullptr || history->recent.empty()) continue;
    const std::string call = job.name_call(candidate, history->recent.back());
    return history->ended < history->begun ? "begun " + call : "last called " + call;
  }
  return "made no collective call";
}

// What keeps a rank that is in no wait from acting. Empty if it runs and answers.
std::string describe_hindrance(const RankView& view) {
  if (view.wait_status) return describe_ending(*view.wait_status);
  if (view.stop_signal != 0) return "stopped by " + name_signal(view.stop_signal);
  if (view.left) return "gone without finalizing";
  if (view.phase == Phase::outside) return "running, and not joined";
  if (view.phase == Phase::finalized) return "finalized";
  return view.snapshot ? "" : "not answering";
}

Stall describe_latecomers(const JobView& job, const std::set<int>& ends, const Party& first,
                          const std::vector<std::string>& chain) {
  // A rank that cannot act is a likelier cause than one that has not acted yet.
  std::map<std::tuple<bool, bool, std::string>, std::vector<int>> kinds;
  for (const int rank : ends) {
    const RankView& view = job.ranks[rank];
    const bool late = view.stop_signal == 0 && (view.snapshot || !view.joined());
    std::string state = describe_hindrance(view);
    if (late) state = view.joined() ? describe_last_call(job, view, first.context) : "not joined";
    kinds[{late, view.stop_signal == 0, state}].push_back(rank);
  }
  std::vector<std::string> lines;
  for (const auto& [kind, ranks] : kinds) {
    const std::string& state = std::get<2>(kind);
    lines.push_back((ranks.size() == 1 ? job.name_process(ranks[0]) : job.name_ranks(ranks)) +
                    agree(ranks, " is ", " are "));
    if (std::get<0>(kind)) {
      lines.back() += "late, and ";
      if (!state.starts_with("last")) lines.back() += agree(ranks, "has ", "have ");
    }
    lines.back() += state;
  }
  const std::string text = fmt::format("{}; {}", lines[0], describe_party(first));
  lines.erase(lines.begin());
  lines.insert(lines.end(), chain.begin(), chain.end());
  return {Stall::Kind::late, kinds.begin()->second, text + indent_lines(lines)};
}

}  // namespace

std::optional<Stall> find_stall(const JobView& job, double least_seconds) {
  const WaitGraph graph = build_wait_graph(job);
  const std::vector<bool> deadlocked = find_deadlocked(graph, least_seconds);
  std::vector<int> reached;
  std::vector<bool> seen(graph.parties.size());
  for (int index = 0; index < std::ssize(graph.parties); ++index) {
    if (graph.parties[index].seconds < least_seconds) continue;
    if (deadlocked[index]) return describe_cycle(job, graph, deadlocked, index);
    reached.push_back(index);
    seen[index] = true;
  }
  if (reached.empty()) return std::nullopt;

  std::set<int> ends;
  int nearest = kNoParty;  // the first party that awaits one of them itself
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const int rank : graph.parties[reached[next]].awaited) {
      const int index = graph.party_of[rank];
      if (index == kNoParty) {
        ends.insert(rank);
        if (nearest == kNoParty) nearest = reached[next];
      } else if (!seen[index]) {
        seen[index] = true;
        reached.push_back(index);
      }
    }
  }
  if (nearest == kNoParty) nearest = reached.back();
  std::vector<std::string> chain;
  for (const int index : reached) {
    if (index != nearest) chain.push_back(describe_party(graph.parties[index]));
  }
  const Party& party = graph.parties[nearest];
  if (!ends.empty()) return describe_latecomers(job, ends, party, chain);
  return Stall{
      Stall::Kind::stuck, party.ranks,
      fmt::format("{}{} waited {} in {}, though no rank is late; check the network between them{}",
                  job.name_ranks(party.ranks), agree(party.ranks, " has", " have"),
                  format_duration(party.seconds), party.call, indent_lines(chain))};
}

std::string describe_status(const JobView& job) {
  const WaitGraph graph = build_wait_graph(job);
  std::map<int, std::string> by_lowest_rank;
  for (const Party& party : graph.parties) by_lowest_rank[party.ranks[0]] = describe_party(party);

  std::map<std::string, std::vector<int>> by_state;
  for (int rank = 0; rank < job.size(); ++rank) {
    if (graph.party_of[rank] != kNoParty) continue;
    const RankView& view = job.ranks[rank];
    std::string state = describe_hindrance(view);
    if (state.empty()) state = "running, " + describe_last_call(job, view, kWorldContext);
    by_state[state].push_back(rank);
  }
  for (const auto& [state, ranks] : by_state) {
    by_lowest_rank[ranks[0]] = fmt::format(
        "{}: {}", ranks.size() == 1 ? job.name_process(ranks[0]) : job.name_ranks(ranks), state);
  }
  std::vector<std::string> lines;
  lines.reserve(by_lowest_rank.size());
  for (auto& [rank, line] : by_lowest_rank) lines.push_back(std::move(line));
  return "where the ranks are:" + indent_lines(lines, lines.size());
}

std::string infer_place(const JobView& job, int rank) {
  std::string after;
  for (const auto& [context, members] : job.members) {
    if (std::find(members.begin(), members.end(), rank) == members.end()) continue;
    const ReportedCall* earliest_open = nullptr;
    const ReportedCall* earliest_done = nullptr;
    for (const int member : members) {
      const History* history = job.ranks[member].history(context);
      if (history == nullptr || history->recent.empty()) continue;
      const ReportedCall*& earliest =
          history->ended < history->begun ? earliest_open : earliest_done;
      const ReportedCall& latest = history->recent.back();
      if (earliest == nullptr || latest.sequence < earliest->sequence) earliest = &latest;
    }
    if (earliest_open != nullptr) return " during " + job.name_call(context, *earliest_open);
    if (earliest_done != nullptr && context == kWorldContext) {
      after = " after " + job.name_call(context, *earliest_done);
    }
  }
  return after;
}

}  // namespace ringrun::detail::control
