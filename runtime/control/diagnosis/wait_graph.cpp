#include "runtime/control/diagnosis/wait_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "base/wait_status.hpp"
#include "runtime/control/diagnosis/rank_watchers.hpp"

namespace ringrun::detail::control {
namespace {

// Ranks that wait in the same call. They are one node of the graph: within a collective all wait
// for each other, which is no cycle.
struct WaitNode {
  std::vector<int> ranks;
  std::string call;  // without its communicator
  std::uint64_t context = kWorldContext;
  double seconds = 0;  // the longest of their waits
  RankSet awaited;     // never one of `ranks`, unless a rank awaits its own message
  bool awaits_any = false;
  bool is_together = true;  // in a collective, init or finalize
  // Its name takes as long to write as it has ranks, so the nodes of one communicator share it.
  std::shared_ptr<const std::string> communicator{};
  std::string outsiders{};  // it awaits these too, and they are not in the graph
};

constexpr int kNoNode = -1;

struct WaitGraph {
  std::vector<WaitNode> nodes;
  std::vector<int> node_of;  // by rank
};

const ReportedWait* wait_of(const RankView& view) {
  const bool waits = view.phase == Phase::running && view.snapshot && view.snapshot->waiting;
  return waits ? &*view.snapshot->waiting : nullptr;
}

std::string call_of(const WaitNode& node) {
  return node.communicator ? node.call + *node.communicator : node.call;
}

// A rank in a collective reports only its neighbours. The histories show which members have not
// made the call, and the node waits for those instead.
void await_missing_members(const JobView& job, WaitNode& node) {
  std::vector<RankSet::Run> neighbours;
  for (const int rank : node.ranks) {
    const std::vector<RankSet::Run>& runs = wait_of(job.ranks[rank])->peers.runs();
    neighbours.insert(neighbours.end(), runs.begin(), runs.end());
  }
  node.awaited = RankSet::of_runs(std::move(neighbours)).without(node.ranks);
  const History* own = job.ranks[node.ranks[0]].history(node.context);
  const auto members = job.members.find(node.context);
  if (own == nullptr || own->recent.empty() || members == job.members.end()) return;
  std::vector<int> absent, absent_and_needed;
  for (const int rank : members->second) {
    const History* history = job.ranks[rank].history(node.context);
    if (history != nullptr && history->begun >= own->begun) continue;
    absent.push_back(rank);
    if (node.awaited.contains(rank)) absent_and_needed.push_back(rank);
  }
  // A call with a root may well complete here without some of the members.
  if (has_root(own->recent.back().collective) && !absent_and_needed.empty()) {
    node.awaited = absent_and_needed;
  } else if (!absent.empty()) {
    node.awaited = absent;
  }
}

void add_phase_node(const JobView& job, Phase phase, const char* call, WaitGraph& graph) {
  WaitNode node{.call = call};
  for (int rank = 0; rank < job.size(); ++rank) {
    const RankView& view = job.ranks[rank];
    if (view.phase != phase) continue;
    node.ranks.push_back(rank);
    node.seconds = std::max(node.seconds, view.phase_seconds);
    graph.node_of[rank] = static_cast<int>(graph.nodes.size());
  }
  node.awaited = RankSet::of_runs({{0, job.size()}}).without(node.ranks);
  if (!node.ranks.empty()) graph.nodes.push_back(std::move(node));
}

WaitGraph build_wait_graph(const JobView& job) {
  WaitGraph graph{.node_of = std::vector<int>(job.ranks.size(), kNoNode)};
  // By context, and by sequence or else by text: ranks may await one call in different functions.
  std::map<std::tuple<std::uint64_t, std::uint64_t, std::string>, int> collectives;
  std::map<std::uint64_t, std::shared_ptr<const std::string>> communicators;
  for (int rank = 0; rank < job.size(); ++rank) {
    if (wait_of(job.ranks[rank]) == nullptr) continue;
    const ReportedWait& waiting = *wait_of(job.ranks[rank]);
    auto index = static_cast<int>(graph.nodes.size());
    if (waiting.collective) {
      const std::string text = waiting.sequence == 0 ? waiting.call : "";
      index =
          collectives.try_emplace({waiting.context, waiting.sequence, text}, index).first->second;
    }
    if (index == std::ssize(graph.nodes)) {
      std::shared_ptr<const std::string>& name = communicators[waiting.context];
      if (!name) name = std::make_shared<std::string>(job.name_communicator(waiting.context));
      graph.nodes.push_back({.call = waiting.call,
                             .context = waiting.context,
                             .awaits_any = waiting.any_peer && !waiting.collective,
                             .is_together = waiting.collective,
                             .communicator = name});
    }
    WaitNode& node = graph.nodes[index];
    node.ranks.push_back(rank);
    node.seconds = std::max(node.seconds, waiting.seconds);
    if (!waiting.collective) node.awaited = waiting.peers;
    if (node.outsiders.empty()) node.outsiders = waiting.outsiders;
    if (node.awaits_any && node.awaited.size() > 1) node.awaited = node.awaited.without({rank});
    graph.node_of[rank] = index;
  }
  for (const auto& [call, index] : collectives) await_missing_members(job, graph.nodes[index]);
  add_phase_node(job, Phase::joining, job.name_init(), graph);
  add_phase_node(job, Phase::finalizing, job.name_finalize(), graph);
  return graph;
}

// Reduces the graph: assumes that every rank that is not waiting will act, releases each node whose
// wait would then end, and repeats. The nodes that remain are deadlocked.
std::vector<bool> find_deadlocked(const WaitGraph& graph, double least_seconds) {
  RankWatchers watchers(graph.node_of.size());
  std::vector<std::size_t> needs(graph.nodes.size());
  std::vector<bool> deadlocked(graph.nodes.size(), true);
  std::vector<int> acting;
  const auto release = [&](int index) {
    deadlocked[index] = false;
    const std::vector<int>& ranks = graph.nodes[index].ranks;
    acting.insert(acting.end(), ranks.begin(), ranks.end());
  };
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const WaitNode& node = graph.nodes[index];
    needs[index] = watchers.watch(index, node.awaited, node.awaits_any);
    // Ranks answer a survey at different moments, so a short wait may be over already.
    if (node.awaited.empty() || node.seconds < std::min(least_seconds, 1.0) / 2) release(index);
  }
  for (int rank = 0; rank < std::ssize(graph.node_of); ++rank) {
    if (graph.node_of[rank] == kNoNode) acting.push_back(rank);
  }
  while (!acting.empty()) {
    const int rank = acting.back();
    acting.pop_back();
    watchers.act(rank, [&](int index) {
      if (deadlocked[index] && --needs[index] == 0) release(index);
    });
  }
  return deadlocked;
}

// Whether `text` has `ranks`, and not just the start of a longer number or list.
bool mentions(std::string_view text, std::string_view ranks) {
  const std::size_t start = text.find(ranks);
  if (start == std::string_view::npos) return false;
  const std::string_view rest = text.substr(start + ranks.size());
  return rest.empty() || rest.front() == ' ' || rest.front() == ')';
}

std::string for_outsiders(const WaitNode& node) {
  const bool is_named = node.call.find(node.outsiders) != std::string::npos;
  return is_named ? "" : " for " + node.outsiders;
}

std::string describe_node(const WaitNode& node) {
  std::string text = fmt::format("{}{} waited {} in {}", format_ranks(node.ranks),
                                 verb_for(node.ranks, " has", " have"),
                                 format_duration(node.seconds), call_of(node));
  const std::string awaited = node.awaited.text();
  const bool named_in_call =
      !node.is_together && node.awaited.size() == 1 && mentions(call_of(node), awaited);
  if (node.awaited.empty()) return text + for_outsiders(node);
  if (named_in_call) return text;
  return text + (node.awaits_any && node.awaited.size() > 1 ? " for any of " : " for ") + awaited;
}

// The lines of `nodes` that are shown. The others stay empty, and are only counted.
std::vector<std::string> describe_nodes(const WaitGraph& graph, const std::vector<int>& nodes) {
  std::vector<std::string> lines(nodes.size());
  for (std::size_t at = 0; at < std::min(nodes.size(), kMostShownLines); ++at)
    lines[at] = describe_node(graph.nodes[nodes[at]]);
  return lines;
}

// The lowest of `ranks` that is among `candidates`.
std::set<int>::const_iterator first_among(const RankSet& ranks, const std::set<int>& candidates) {
  for (const RankSet::Run& run : ranks.runs()) {
    const auto found = candidates.lower_bound(run.first);
    if (found == candidates.end() || *found < run.end) return found;
  }
  return candidates.end();
}

// Every deadlocked node awaits another, so following the waits leads into a cycle.
Stall describe_cycle(const JobView& job, const WaitGraph& graph,
                     const std::vector<bool>& deadlocked, int start) {
  std::set<int> deadlocked_ranks;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const std::vector<int>& ranks = graph.nodes[index].ranks;
    if (deadlocked[index]) deadlocked_ranks.insert(ranks.begin(), ranks.end());
  }
  std::vector<int> path;
  std::vector<bool> visited(graph.nodes.size());
  int index = start;
  while (!visited[index]) {
    visited[index] = true;
    path.push_back(index);
    index = graph.node_of[*first_among(graph.nodes[index].awaited, deadlocked_ranks)];
  }
  path.erase(path.begin(), std::find(path.begin(), path.end(), index));
  const auto by_lowest_rank = [&](int left, int right) {
    return graph.nodes[left].ranks[0] < graph.nodes[right].ranks[0];
  };
  std::rotate(path.begin(), std::min_element(path.begin(), path.end(), by_lowest_rank), path.end());

  Stall stall{.kind = Stall::Kind::cycle};
  std::string chain;
  for (std::size_t link = 0; link < path.size(); ++link) {
    const WaitNode& node = graph.nodes[path[link]];
    stall.culprits.insert(stall.culprits.end(), node.ranks.begin(), node.ranks.end());
    if (link < kMostShownLines) chain += format_ranks(node.ranks) + " -> ";
    if (link == kMostShownLines) chain += "... -> ";
  }
  std::sort(stall.culprits.begin(), stall.culprits.end());
  stall.text = fmt::format("{}{} in a cycle: {}{}{}", job.name_ranks(stall.culprits),
                           verb_for(stall.culprits, " waits", " wait"), chain,
                           format_ranks(graph.nodes[path[0]].ranks),
                           indent_lines(describe_nodes(graph, path)));
  return stall;
}

// Writes the name of each communicator once, however many ranks last called on it.
class LastCalls {
 public:
  LastCalls(const JobView& job, std::uint64_t context)
      : job_(job), context_(context), communicator_(job.name_communicator(context)) {}

  std::string describe(const RankView& view) const {
    for (const std::uint64_t candidate : {context_, kWorldContext}) {
      const History* history = view.history(candidate);
      if (history == nullptr || history->recent.empty()) continue;
      return fmt::format("{} {}{}", history->ended < history->begun ? "begun" : "last called",
                         job_.name_call(kWorldContext, history->recent.back()),
                         candidate == context_ ? communicator_ : "");
    }
    return "made no collective call";
  }

 private:
  const JobView& job_;
  std::uint64_t context_;
  std::string communicator_;
};

// Why a rank that is not waiting cannot act. Empty if it runs and answers.
std::string describe_obstacle(const RankView& view) {
  if (view.wait_status) return describe_exit(*view.wait_status);
  if (view.stop_signal != 0) return "stopped by " + signal_name(view.stop_signal);
  if (view.left) return "gone without finalizing";
  if (view.phase == Phase::outside) return "running, and not joined";
  if (view.phase == Phase::finalized) return "finalized";
  return view.snapshot ? "" : "not answering";
}

Stall describe_late_ranks(const JobView& job, const std::set<int>& ends, const WaitNode& first,
                          const std::vector<std::string>& chain) {
  // A rank that cannot act is a likelier cause than one that has not acted yet.
  std::map<std::tuple<bool, bool, std::string>, std::vector<int>> kinds;
  const LastCalls last_calls(job, first.context);
  for (const int rank : ends) {
    const RankView& view = job.ranks[rank];
    const bool late = view.stop_signal == 0 && (view.snapshot || !view.joined());
    std::string state = describe_obstacle(view);
    if (late) state = view.joined() ? last_calls.describe(view) : "not joined";
    kinds[{late, view.stop_signal == 0, state}].push_back(rank);
  }
  std::vector<std::string> lines;
  for (const auto& [kind, ranks] : kinds) {
    const std::string& state = std::get<2>(kind);
    lines.push_back(job.name_processes(ranks) + verb_for(ranks, " is ", " are "));
    if (std::get<0>(kind)) {
      lines.back() += "late, and ";
      if (!state.starts_with("last")) lines.back() += verb_for(ranks, "has ", "have ");
    }
    lines.back() += state;
  }
  const std::string text = fmt::format("{}; {}", lines[0], describe_node(first));
  lines.erase(lines.begin());
  lines.insert(lines.end(), chain.begin(), chain.end());
  return {Stall::Kind::late, kinds.begin()->second, text + indent_lines(lines)};
}

}  // namespace

std::optional<Stall> find_stall(const JobView& job, double least_seconds) {
  const WaitGraph graph = build_wait_graph(job);
  const std::vector<bool> deadlocked = find_deadlocked(graph, least_seconds);
  std::vector<int> reached;
  std::vector<bool> seen(graph.nodes.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (graph.nodes[index].seconds < least_seconds) continue;
    const auto is_patient = [&job](int rank) { return job.ranks[rank].waits_patiently(); };
    if (std::ranges::all_of(graph.nodes[index].ranks, is_patient)) continue;
    if (deadlocked[index]) return describe_cycle(job, graph, deadlocked, index);
    reached.push_back(index);
    seen[index] = true;
  }
  if (reached.empty()) return std::nullopt;

  std::set<int> ends, unvisited;
  for (int rank = 0; rank < job.size(); ++rank) unvisited.insert(unvisited.end(), rank);
  int nearest = kNoNode;  // the first node that waits directly for one of `ends`
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const RankSet::Run& run : graph.nodes[reached[next]].awaited.runs()) {
      for (auto rank = unvisited.lower_bound(run.first); rank != unvisited.end() && *rank < run.end;
           rank = unvisited.erase(rank)) {
        const int index = graph.node_of[*rank];
        if (index == kNoNode) {
          ends.insert(*rank);
          if (nearest == kNoNode) nearest = reached[next];
        } else if (!seen[index]) {
          seen[index] = true;
          reached.push_back(index);
        }
      }
    }
  }
  if (nearest == kNoNode) {
    // The chain of waits ends at a call that awaits no rank, such as one on a disk.
    const auto last = std::ranges::find_if(
        reached, [&](int index) { return graph.nodes[index].awaited.empty(); });
    nearest = last != reached.end() ? *last : reached.back();
  }
  std::erase(reached, nearest);
  const std::vector<std::string> chain = describe_nodes(graph, reached);
  const WaitNode& node = graph.nodes[nearest];
  if (!ends.empty()) return describe_late_ranks(job, ends, node, chain);
  if (!node.outsiders.empty()) {
    return Stall{Stall::Kind::stuck, node.ranks,
                 fmt::format("{}{} waited {} in {}{}{}", job.name_ranks(node.ranks),
                             verb_for(node.ranks, " has", " have"), format_duration(node.seconds),
                             call_of(node), for_outsiders(node), indent_lines(chain))};
  }
  return Stall{
      Stall::Kind::stuck, node.ranks,
      fmt::format("{}{} waited {} in {}, though no rank is late{}{}", job.name_ranks(node.ranks),
                  verb_for(node.ranks, " has", " have"), format_duration(node.seconds),
                  call_of(node), node.is_together ? "; check the network between them" : "",
                  indent_lines(chain))};
}

std::optional<Stall> find_wait_for_finalized(const JobView& job) {
  constexpr double kLeastSeconds = 1;
  const auto may_act = [](const RankView& view) {
    return !view.waits_patiently() &&
           !(view.snapshot && view.snapshot->waiting && view.snapshot->waiting->collective);
  };
  if (std::ranges::any_of(job.ranks, may_act)) return std::nullopt;
  std::optional<Stall> stall = find_stall(job, kLeastSeconds);
  const auto has_finalized = [&job](int rank) { return job.ranks[rank].waits_patiently(); };
  if (stall && stall->kind == Stall::Kind::cycle &&
      std::ranges::any_of(stall->culprits, has_finalized))
    return stall;
  return std::nullopt;
}

std::string describe_status(const JobView& job) {
  const WaitGraph graph = build_wait_graph(job);
  std::map<int, std::string> by_lowest_rank;
  for (const WaitNode& node : graph.nodes) by_lowest_rank[node.ranks[0]] = describe_node(node);

  std::map<std::string, std::vector<int>> by_state;
  const LastCalls last_calls(job, kWorldContext);
  for (int rank = 0; rank < job.size(); ++rank) {
    if (graph.node_of[rank] != kNoNode) continue;
    const RankView& view = job.ranks[rank];
    std::string state = describe_obstacle(view);
    if (state.empty()) state = "running, " + last_calls.describe(view);
    by_state[state].push_back(rank);
  }
  for (const auto& [state, ranks] : by_state) {
    by_lowest_rank[ranks[0]] = fmt::format("{}: {}", job.name_processes(ranks), state);
  }
  std::vector<std::string> lines;
  lines.reserve(by_lowest_rank.size());
  for (auto& [rank, line] : by_lowest_rank) lines.push_back(std::move(line));
  return "where the ranks are:" + indent_lines(lines, lines.size());
}

}  // namespace ringrun::detail::control
