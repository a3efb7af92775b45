#include "collectives/synthesis/timetable.hpp"

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

namespace ringrun::detail::synthesis {
namespace {

struct TimedSend {
  Send send;
  double tail_us = 0;  // the longest chain of sends that starts with this one, on idle links
  int first_fed = -1;
  int next_fed = -1;  // by the same feeder
};

// Feeders come first.
void list_jobs(const Demand& demand, const Tree& tree, int index,
               std::vector<TimedSend>& timed_sends) {
  const int ranks = int(tree.parent.size());
  const std::vector<int> depths = tree.depths();
  std::vector<int> job_into(ranks, -1);
  std::vector<int> path;
  for (int offset = 1; offset < ranks; ++offset) {
    const int target = (tree.root + offset) % ranks;
    int at = target;
    for (; at != tree.root && (demand.personalized || job_into[at] < 0); at = tree.parent[at]) {
      path.push_back(at);
    }
    for (int feeder = job_into[at]; !path.empty(); path.pop_back()) {
      const int to = path.back();
      timed_sends.push_back({{index, tree.parent[to], to, demand.personalized ? target : to,
                              depths[to] - 1, feeder}});
      feeder = job_into[to] = int(timed_sends.size()) - 1;
    }
  }
}

}  // namespace

Timetable make_timetable(const Demand& demand, const Forest& forest, double tile_bytes) {
  const Quotient& quotient = demand.quotient;
  Timetable table{.chunks = forest.chunks};
  std::vector<TimedSend> timed_sends;
  for (const Tree& tree : forest.trees) {
    list_jobs(demand, tree, int(table.roots.size()), timed_sends);
    table.roots.push_back(tree.root);
  }

  // The earliest first, and of those the one with the most still ahead of it.
  std::priority_queue<std::tuple<double, double, int>> ready;
  const auto make_ready = [&](int id, double at_us) {
    ready.emplace(-at_us, timed_sends[id].tail_us, -id);
  };
  for (int id = int(timed_sends.size()) - 1; id >= 0; --id) {
    TimedSend& timed = timed_sends[id];
    const Arc& arc = *quotient.arc(timed.send.from, timed.send.to);
    timed.tail_us += arc.latency_us + tile_bytes * arc.us_per_byte;
    if (timed.send.feeder < 0) {
      make_ready(id, 0);
      continue;
    }
    TimedSend& feeder = timed_sends[timed.send.feeder];
    feeder.tail_us = std::max(feeder.tail_us, timed.tail_us);
    timed.next_fed = std::exchange(feeder.first_fed, id);
  }

  std::vector<double> free_at_us(quotient.resources());
  std::vector<double> port_free_at_us(2 * free_at_us.size());
  std::vector<double> port_busy_us(port_free_at_us.size());
  table.sends.reserve(timed_sends.size());
  while (!ready.empty()) {
    const double ready_us = -std::get<0>(ready.top());
    const TimedSend& timed = timed_sends[-std::get<2>(ready.top())];
    ready.pop();
    const Arc& arc = *quotient.arc(timed.send.from, timed.send.to);
    const double start_us = std::max(ready_us, port_free_at_us[arc.handling.ports[0]]);
    for (const int port : arc.handling.ports) {
      port_free_at_us[port] = std::max(port_free_at_us[port], ready_us) + arc.handling.time_us;
      port_busy_us[port] += arc.handling.time_us;
      table.handling_us = std::max(table.handling_us, port_busy_us[port]);
    }
    double sent_us = start_us + tile_bytes * arc.us_per_byte;
    for (const Use& use : arc.uses) {
      double& free_us = free_at_us[use.resource];
      free_us = std::max(free_us, ready_us) +
                tile_bytes * use.share * quotient.link_us_per_byte(use.resource);
      sent_us = std::max(sent_us, free_us);
    }
    for (int fed = timed.first_fed; fed >= 0; fed = timed_sends[fed].next_fed) {
      timed_sends[fed].send.feeder = int(table.sends.size());
      make_ready(fed, sent_us + arc.latency_us);
    }
    table.sends.push_back(timed.send);
    table.sends.back().arrived_us = sent_us + arc.latency_us;
    table.depth = std::max(table.depth, timed.send.depth + 1);
    table.round_us = std::max(table.round_us, sent_us + arc.latency_us);
  }
  return table;
}

}  // namespace ringrun::detail::synthesis
