#include "runtime/control/diagnosis/wait_nodes.hpp"

#include <algorithm>
#include <tuple>

#include "runtime/control/diagnosis/rank_watchers.hpp"

namespace ringrun::detail::control {
namespace {

const ReportedWait* wait_of(const RankView& view) {
  const bool waits = view.phase == Phase::running && view.snapshot && view.snapshot->waiting;
  return waits ? &*view.snapshot->waiting : nullptr;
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
    node.quiet_seconds = node.seconds;
    graph.node_of[rank] = static_cast<int>(graph.nodes.size());
  }
  node.awaited = RankSet::of_runs({{0, job.size()}}).without(node.ranks);
  if (!node.ranks.empty()) graph.nodes.push_back(std::move(node));
}

// What a rank has received from `sender`, if it has said so.
std::optional<std::uint64_t> received_from(const Snapshot& snapshot, int sender) {
  const auto link = std::ranges::lower_bound(snapshot.links, sender, {}, &LinkTraffic::peer);
  if (link != snapshot.links.end() && link->peer == sender) return link->received;
  if (snapshot.links.size() < kMostReportedLinks) return 0;
  return std::nullopt;
}

// Only a rank that waits in the library reads all that reaches it, and so can tell what has not.
void find_cut_links(const JobView& job, int sender, WaitGraph& graph) {
  constexpr double kLeastSeconds = 0.25;
  const ReportedWait* sending = wait_of(job.ranks[sender]);
  for (const LinkTraffic& link : job.ranks[sender].snapshot->links) {
    const ReportedWait* receiving = wait_of(job.ranks[link.peer]);
    if (receiving == nullptr || !receiving->takes_frames || receiving->seconds < kLeastSeconds ||
        link.sent <= received_from(*job.ranks[link.peer].snapshot, sender).value_or(link.sent))
      continue;
    if (receiving->peers.contains(sender)) {
      graph.cut_links.push_back({sender, link.peer, graph.node_of[link.peer]});
    } else if (sending != nullptr && sending->peers.contains(link.peer) &&
               receiving->seconds - receiving->masked_seconds >= kLeastSeconds) {
      graph.cut_links.push_back({sender, link.peer, graph.node_of[sender]});
    }
  }
}

}  // namespace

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
    node.quiet_seconds = std::max(node.quiet_seconds, waiting.seconds - waiting.masked_seconds);
    if (waiting.has_other_threads || (waiting.collective && waiting.any_peer))
      graph.free_ranks.push_back(rank);
    if (!waiting.collective) node.awaited = waiting.peers;
    if (node.outsiders.empty()) node.outsiders = waiting.outsiders;
    if (node.awaits_any && node.awaited.size() > 1) node.awaited = node.awaited.without({rank});
    graph.node_of[rank] = index;
  }
  for (const auto& [call, index] : collectives) await_missing_members(job, graph.nodes[index]);
  add_phase_node(job, Phase::joining, job.name_init(), graph);
  add_phase_node(job, Phase::finalizing, job.name_finalize(), graph);
  const std::vector<int> lost =
      job.select([](const RankView& view) { return view.is_written_off; });
  if (!lost.empty()) {
    for (WaitNode& node : graph.nodes) node.awaited = node.awaited.without(lost);
  }
  for (int rank = 0; rank < job.size(); ++rank) {
    if (job.ranks[rank].snapshot) find_cut_links(job, rank, graph);
  }
  return graph;
}

// Reduces the graph: assumes that every rank that is not waiting will act, releases each node whose
// wait would then end, and repeats. The nodes that remain are deadlocked.
std::vector<bool> find_deadlocked(const WaitGraph& graph, double least_seconds,
                                  const std::vector<int>& also_acting) {
  RankWatchers watchers(graph.node_of.size());
  std::vector<std::size_t> needs(graph.nodes.size());
  std::vector<bool> deadlocked(graph.nodes.size(), true);
  std::vector<int> acting = also_acting;
  std::vector<bool> has_acted(graph.node_of.size());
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
  for (const CutLink& link : graph.cut_links) {
    if (deadlocked[link.node]) release(link.node);
  }
  for (int rank = 0; rank < std::ssize(graph.node_of); ++rank) {
    if (graph.node_of[rank] == kNoNode) acting.push_back(rank);
  }
  while (!acting.empty()) {
    const int rank = acting.back();
    acting.pop_back();
    if (has_acted[rank]) continue;
    has_acted[rank] = true;
    watchers.act(rank, [&](int index) {
      if (deadlocked[index] && --needs[index] == 0) release(index);
    });
  }
  return deadlocked;
}

}  // namespace ringrun::detail::control
