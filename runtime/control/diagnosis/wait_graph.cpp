#include "runtime/control/diagnosis/wait_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "base/wait_status.hpp"
#include "runtime/control/diagnosis/wait_nodes.hpp"

namespace ringrun::detail::control {
namespace {

std::string call_of(const WaitNode& node) {
  return node.communicator ? node.call + *node.communicator : node.call;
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
                     const std::vector<bool>& deadlocked, int start, Stall::Kind kind) {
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

  Stall stall{.kind = kind};
  std::string chain;
  for (std::size_t link = 0; link < path.size(); ++link) {
    const WaitNode& node = graph.nodes[path[link]];
    stall.culprits.insert(stall.culprits.end(), node.ranks.begin(), node.ranks.end());
    if (link < kMostShownLines) chain += format_ranks(node.ranks) + " -> ";
    if (link == kMostShownLines) chain += "... -> ";
  }
  std::sort(stall.culprits.begin(), stall.culprits.end());
  stall.text = job.name_ranks(stall.culprits) + verb_for(stall.culprits, " waits", " wait");
  if (kind == Stall::Kind::cycle) {
    stall.text += fmt::format(" in a cycle: {}{}", chain, format_ranks(graph.nodes[path[0]].ranks));
  } else {
    std::vector<int> free_ranks;
    std::ranges::set_intersection(graph.free_ranks, stall.culprits, std::back_inserter(free_ranks));
    stall.text += fmt::format(" for {}, though another thread or request of {} may still end that",
                              verb_for(stall.culprits, "itself", "each other"),
                              free_ranks.empty() ? "some rank" : format_ranks(free_ranks));
  }
  stall.text += indent_lines(describe_nodes(graph, path));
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

Stall describe_cut_links(const JobView& job, const WaitGraph& graph, const CutLink& first,
                         std::vector<int> nodes) {
  std::erase(nodes, first.node);
  std::vector<std::string> lines;
  for (const CutLink& link : graph.cut_links) {
    if (&link == &first) continue;
    lines.push_back(lines.size() >= kMostShownLines
                        ? ""
                        : fmt::format("nor has what {} sent to {}", job.name_ranks({link.sender}),
                                      job.name_ranks({link.receiver})));
  }
  return {.kind = Stall::Kind::network,
          .text = fmt::format("the network has not delivered what {} sent to {}; {}{}{}",
                              job.name_ranks({first.sender}), job.name_ranks({first.receiver}),
                              describe_node(graph.nodes[first.node]), indent_lines(lines),
                              indent_lines(describe_nodes(graph, nodes)))};
}

Stall describe_stuck_ranks(const JobView& job, const WaitGraph& graph, std::vector<int> nodes) {
  // The chain of waits ends at a call that awaits no rank, such as one on a disk.
  const auto last =
      std::ranges::find_if(nodes, [&](int index) { return graph.nodes[index].awaited.empty(); });
  const int index = last != nodes.end() ? *last : nodes.back();
  const WaitNode& node = graph.nodes[index];
  std::erase(nodes, index);
  std::string remark = for_outsiders(node);
  if (node.outsiders.empty()) {
    remark = ", though no rank is late";
    if (node.is_together) remark += "; check the network between them";
  }
  return {Stall::Kind::stuck, node.ranks,
          fmt::format("{}{} waited {} in {}{}{}", job.name_ranks(node.ranks),
                      verb_for(node.ranks, " has", " have"), format_duration(node.seconds),
                      call_of(node), remark, indent_lines(describe_nodes(graph, nodes)))};
}

// Where the waits of some nodes lead.
struct WaitChains {
  std::vector<int> nodes;  // those, and then all that they reach
  std::set<int> ends{};    // ranks that do not wait
  int nearest = kNoNode;   // the first node that waits directly for one of `ends`
};

WaitChains follow_waits(const WaitGraph& graph, std::vector<int> starts) {
  WaitChains chains{std::move(starts)};
  std::vector<bool> seen(graph.nodes.size());
  for (const int index : chains.nodes) seen[index] = true;
  std::set<int> unvisited;
  for (int rank = 0; rank < std::ssize(graph.node_of); ++rank)
    unvisited.insert(unvisited.end(), rank);
  for (std::size_t next = 0; next < chains.nodes.size(); ++next) {
    for (const RankSet::Run& run : graph.nodes[chains.nodes[next]].awaited.runs()) {
      for (auto rank = unvisited.lower_bound(run.first); rank != unvisited.end() && *rank < run.end;
           rank = unvisited.erase(rank)) {
        const int index = graph.node_of[*rank];
        if (index == kNoNode) {
          chains.ends.insert(*rank);
          if (chains.nearest == kNoNode) chains.nearest = chains.nodes[next];
        } else if (!seen[index]) {
          seen[index] = true;
          chains.nodes.push_back(index);
        }
      }
    }
  }
  return chains;
}

std::optional<Stall> explain_waits(const JobView& job, const WaitGraph& graph, double least_seconds,
                                   double least_quiet_seconds) {
  const std::vector<bool> deadlocked = find_deadlocked(graph, least_seconds, graph.free_ranks);
  const std::vector<bool> may_be_deadlocked = find_deadlocked(graph, least_seconds, {});
  std::vector<bool> is_cut(graph.nodes.size());
  for (const CutLink& link : graph.cut_links) is_cut[link.node] = true;
  std::vector<int> stalled;
  int in_possible_cycle = kNoNode;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const WaitNode& node = graph.nodes[index];
    const auto is_patient = [&job](int rank) { return job.ranks[rank].waits_patiently(); };
    if (node.seconds < least_seconds || std::ranges::all_of(node.ranks, is_patient)) continue;
    if (deadlocked[index]) return describe_cycle(job, graph, deadlocked, index, Stall::Kind::cycle);
    if (may_be_deadlocked[index] && in_possible_cycle == kNoNode) in_possible_cycle = index;
    // A rank with other traffic may be serving those that it waits for.
    if (node.quiet_seconds >= least_quiet_seconds || is_cut[index]) stalled.push_back(index);
  }

  WaitChains chains = follow_waits(graph, std::move(stalled));
  const auto cut = std::ranges::find_if(chains.nodes, [&](int index) { return is_cut[index]; });
  if (cut != chains.nodes.end()) {
    return describe_cut_links(job, graph, *std::ranges::find(graph.cut_links, *cut, &CutLink::node),
                              chains.nodes);
  }
  if (!chains.ends.empty()) {
    std::erase(chains.nodes, chains.nearest);
    return describe_late_ranks(job, chains.ends, graph.nodes[chains.nearest],
                               describe_nodes(graph, chains.nodes));
  }
  if (in_possible_cycle != kNoNode)
    return describe_cycle(job, graph, may_be_deadlocked, in_possible_cycle, Stall::Kind::unclear);
  if (chains.nodes.empty()) return std::nullopt;
  return describe_stuck_ranks(job, graph, std::move(chains.nodes));
}

}  // namespace

std::optional<Stall> find_stall(const JobView& job, double least_seconds, double quiet_share) {
  return explain_waits(job, build_wait_graph(job), least_seconds, quiet_share * least_seconds);
}

std::optional<Stall> find_wait_for_finalized(const JobView& job) {
  constexpr double kLeastSeconds = 1;
  // Otherwise the comparison of calls finds it, but that ends with the first loss.
  const bool has_losses = std::ranges::any_of(job.ranks, &RankView::is_written_off);
  const auto has_ended_its_calls = [has_losses](const RankView& view) {
    return view.waits_patiently() || (has_losses && view.phase == Phase::finalizing);
  };
  const auto may_act = [&](const RankView& view) {
    if (view.is_written_off) return false;
    if (!view.snapshot) return true;  // what it has sent may still be on its way
    return !has_ended_its_calls(view) &&
           !(view.snapshot->waiting && view.snapshot->waiting->collective);
  };
  if (std::ranges::any_of(job.ranks, may_act)) return std::nullopt;
  WaitGraph graph = build_wait_graph(job);
  graph.free_ranks.clear();  // no thread can stand in for a rank that has finalized
  std::optional<Stall> stall = explain_waits(job, graph, kLeastSeconds, kLeastSeconds);
  const auto has_finalized = [&](int rank) { return has_ended_its_calls(job.ranks[rank]); };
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
