// A tree of switches whose links share their rates among flows, as TCP roughly does.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "launcher/modes/doctor/uplinks.hpp"

namespace ringrun::detail::doctor {

struct SimulatedNetwork {
  static constexpr double kHostRate = 1e9;

  struct Cut {
    std::set<int> hosts;
    double bits_per_second;  // each way
  };

  // Racks of these sizes, with their hosts shuffled. An uplink's rate is in hosts' rates.
  SimulatedNetwork(const std::vector<std::pair<int, double>>& racks, unsigned seed) : random(seed) {
    for (const auto& [size, uplink] : racks) hosts.resize(hosts.size() + size);
    std::iota(hosts.begin(), hosts.end(), 0);
    std::shuffle(hosts.begin(), hosts.end(), random);
    auto next = hosts.begin();
    for (const auto& [size, uplink] : racks) {
      cuts.push_back({{next, next + size}, uplink * kHostRate});
      next += size;
    }
    plan.rates.assign(hosts.size(), {kHostRate, kHostRate});
    plan.orders = {hosts};
    std::ranges::sort(plan.orders[0]);
  }

  // All flows grow, each at a random pace of its own, until they have enough or a link is full.
  std::vector<double> run(const std::vector<Flow>& flows) {
    ++rounds;
    std::set<int> senders;
    for (const Flow& flow : flows) {
      if (!senders.insert(flow.from).second || flow.from == flow.to) is_misused = true;
    }
    std::vector<double> room;
    for (const Cut& cut : cuts) room.insert(room.end(), 2, cut.bits_per_second);
    std::vector<std::vector<std::size_t>> links_of_flow;
    std::vector<double> steps;
    for (const Flow& flow : flows) {
      auto& links = links_of_flow.emplace_back();
      for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
        const bool leaves = cuts[cut].hosts.contains(flow.from);
        if (leaves != cuts[cut].hosts.contains(flow.to))
          links.push_back(2 * cut + (leaves ? 1 : 0));
      }
      steps.push_back(flow.bits_per_second / 40 * std::lognormal_distribution(0.0, 0.4)(random));
    }
    std::vector<double> rates(flows.size());
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t flow = 0; flow < flows.size(); ++flow) {
        double step = std::min(steps[flow], flows[flow].bits_per_second - rates[flow]);
        for (const std::size_t link : links_of_flow[flow]) step = std::min(step, room[link]);
        for (const std::size_t link : links_of_flow[flow]) room[link] -= step;
        rates[flow] += step;
        has_grown |= step > 1;
      }
    }
    for (std::size_t flow = 0; flow < flows.size(); ++flow) {
      const bool is_weak =
          weak_hosts.contains(flows[flow].from) || weak_hosts.contains(flows[flow].to);
      if (std::bernoulli_distribution(is_weak ? 0.7 : hiccup_share)(random)) rates[flow] *= 0.6;
      rates[flow] *= std::uniform_real_distribution(0.96, 1.02)(random);
    }
    return rates;
  }

  std::vector<Uplink> search() {
    return find_uplinks(plan, [this](const std::vector<Flow>& flows) { return run(flows); });
  }

  std::mt19937 random;
  std::vector<int> hosts;  // rack by rack
  std::vector<Cut> cuts;
  LoadPlan plan;
  double hiccup_share = 0.01;  // of flows that are slow for no reason
  std::set<int> weak_hosts;    // most of whose flows are
  int rounds = 0;
  bool is_misused = false;
};

}  // namespace ringrun::detail::doctor
