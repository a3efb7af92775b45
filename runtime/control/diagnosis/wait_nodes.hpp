// The graph of who waits for whom, and which of its nodes are deadlocked.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/control/diagnosis/job_view.hpp"

namespace ringrun::detail::control {

// Ranks that wait in the same call. They are one node of the graph: within a collective all wait
// for each other, which is no cycle.
struct WaitNode {
  std::vector<int> ranks;
  std::string call;  // without its communicator
  std::uint64_t context = kWorldContext;
  double seconds = 0;        // the longest of their waits
  double quiet_seconds = 0;  // the same, less the time in which other traffic masked them
  RankSet awaited;           // never one of `ranks`, unless a rank awaits its own message
  bool awaits_any = false;
  bool is_together = true;  // in a collective, init or finalize
  // Its name takes as long to write as it has ranks, so the nodes of one communicator share it.
  std::shared_ptr<const std::string> communicator{};
  std::string outsiders{};  // it awaits these too, and they are not in the graph
};

inline constexpr int kNoNode = -1;

// What `sender` has sent has not reached `receiver`, and holds up one of the two.
struct CutLink {
  int sender = 0;
  int receiver = 0;
  int node = kNoNode;  // that it holds up
};

struct WaitGraph {
  std::vector<WaitNode> nodes;
  std::vector<int> node_of;  // by rank
  // Ranks that wait, and that another thread or another request may still move on. Rising.
  std::vector<int> free_ranks{};
  std::vector<CutLink> cut_links{};
};

WaitGraph build_wait_graph(const JobView& job);

// By node. It assumes that `also_acting`, some of the waiting ranks, will act all the same.
std::vector<bool> find_deadlocked(const WaitGraph& graph, double least_seconds,
                                  const std::vector<int>& also_acting);

}  // namespace ringrun::detail::control
