#include "launcher/modes/doctor/uplinks.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>

namespace ringrun::detail::doctor {
namespace {

// Flows are paced below their ends' rates, so that no queue forms but at a shared link. A flow then
// gets exactly what it asks for unless it crosses one that is full.
constexpr double kPacedShare = 0.85;
constexpr double kShortShare = 0.88;  // of that pace
constexpr double kEvenShare = 0.93;   // of one way's rate, which the other reaches on an even link
constexpr int kRateRetries = 2;

HostList numbers_below(std::size_t count) {
  HostList numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool carries_flows(const PathFacts* path) {
  return path != nullptr && path->error.empty() &&
         (path->largest_packet_bytes == 0 || path->largest_packet_bytes >= path->route_mtu_bytes);
}

// Leaves out the host with the most broken paths, until none is left.
HostList connected_hosts(const Examination& examination) {
  HostList hosts = numbers_below(examination.hosts.size());
  std::erase_if(hosts, [&](int host) { return !examination.hosts[host].error.empty(); });
  const auto is_broken = [&](int one, int other) {
    return one != other && !(carries_flows(examination.find(one, other)) &&
                             carries_flows(examination.find(other, one)));
  };
  std::vector<int> broken(examination.hosts.size());
  for (const int host : hosts) {
    for (const int other : hosts) broken[host] += is_broken(host, other) ? 1 : 0;
  }
  while (!hosts.empty()) {
    const int worst = std::ranges::max(hosts, {}, [&](int host) { return broken[host]; });
    if (broken[worst] == 0) break;
    std::erase(hosts, worst);
    for (const int other : hosts) broken[other] -= is_broken(worst, other) ? 1 : 0;
  }
  return hosts;
}

// Each host is followed by the nearest of the rest.
HostList order_by_round_trip(const Examination& examination, const HostList& hosts) {
  HostList order = numbers_below(hosts.size());
  for (auto last = order.begin(); order.end() - last > 2; ++last) {
    std::iter_swap(last + 1, std::ranges::min_element(last + 1, order.end(), {}, [&](int next) {
                     return examination.round_trip_us(hosts[*last], hosts[next]);
                   }));
  }
  return order;
}

class UplinkFinder {
 public:
  UplinkFinder(const LoadPlan& plan, const RunFlows& run_flows)
      : plan_(plan), run_flows_(run_flows) {}

  // Groups of hosts are found first, and then groups of those, in the same way.
  std::vector<Uplink> run() {
    std::vector<Uplink> hosts;
    for (const int host : numbers_below(plan_.rates.size())) hosts.push_back(open_uplink({host}));
    const std::vector<HostList> racks = group(hosts, plan_.orders);
    if (racks.size() < 2) return {};
    for (const HostList& rack : racks) uplinks_.push_back(open_uplink(rack));
    measure_top_level(0);
    for (bool has_grown = true; has_grown;) has_grown = add_level();
    return std::move(uplinks_);
  }

 private:
  // As wide as its hosts together, which it is taken to be unless a load fills it.
  Uplink open_uplink(HostList hosts) const {
    Uplink uplink{std::move(hosts)};
    for (const int host : uplink.hosts) {
      uplink.out_bits_per_second += plan_.rates[host].send_bits_per_second;
      uplink.in_bits_per_second += plan_.rates[host].receive_bits_per_second;
    }
    return uplink;
  }

  Flow paced_flow(int from, int to, double most_bits_per_second) const {
    return {from, to,
            kPacedShare * std::min({most_bits_per_second, plan_.rates[from].send_bits_per_second,
                                    plan_.rates[to].receive_bits_per_second})};
  }

  // A flow between two of `ends` is a bundle of flows between their hosts.
  std::vector<HostList> group(const std::vector<Uplink>& ends,
                              const std::vector<HostList>& orders) const {
    return find_groups(static_cast<int>(ends.size()), orders, [&](const Round& round) {
      std::vector<Flow> flows;
      std::vector<std::size_t> bundle_of_flow;
      for (std::size_t bundle = 0; bundle < round.size(); ++bundle) {
        const Uplink& from = ends[round[bundle].from];
        const Uplink& to = ends[round[bundle].to];
        const std::size_t count = std::min(from.hosts.size(), to.hosts.size());
        const double rate = std::min(from.out_bits_per_second, to.in_bits_per_second);
        for (std::size_t index = 0; index < count; ++index)
          flows.push_back(paced_flow(from.hosts[index], to.hosts[index], rate / double(count)));
        bundle_of_flow.resize(flows.size(), bundle);
      }
      const std::vector<double> rates = run_flows_(flows);
      std::vector<double> surplus(round.size());
      for (std::size_t flow = 0; flow < flows.size(); ++flow)
        surplus[bundle_of_flow[flow]] += rates[flow] - kShortShare * flows[flow].bits_per_second;
      std::vector<bool> is_slow(round.size());
      for (std::size_t bundle = 0; bundle < round.size(); ++bundle)
        is_slow[bundle] = surplus[bundle] < 0;
      return is_slow;
    });
  }

  std::vector<int> children_of(int parent) const {
    std::vector<int> children = numbers_below(uplinks_.size());
    std::erase_if(children, [&](int child) { return uplinks_[child].parent != parent; });
    return children;
  }

  bool add_level() {
    const std::vector<int> top = children_of(Uplink::kCore);
    std::vector<Uplink> ends;
    ends.reserve(top.size());
    for (const int index : top) ends.push_back(uplinks_[index]);
    const std::vector<HostList> pods = group(ends, {numbers_below(top.size())});
    if (pods.size() < 2) return false;
    const auto first_new = static_cast<int>(uplinks_.size());
    for (const HostList& pod : pods) {
      if (pod.size() == 1) continue;
      const auto parent = static_cast<int>(uplinks_.size());
      HostList hosts;
      for (const int end : pod) {
        uplinks_[top[end]].parent = parent;
        std::ranges::copy(ends[end].hosts, std::back_inserter(hosts));
      }
      std::ranges::sort(hosts);
      uplinks_.push_back(open_uplink(std::move(hosts)));
      // The pod's own link may have held these back when they were first measured.
      for (const int end : pod) {
        Uplink& child = uplinks_[top[end]];
        const Uplink again = measured(top[end]);
        child.out_bits_per_second = std::max(child.out_bits_per_second, again.out_bits_per_second);
        child.in_bits_per_second = std::max(child.in_bits_per_second, again.in_bits_per_second);
        child.is_narrow = child.is_narrow && again.is_narrow;
      }
    }
    measure_top_level(first_new);
    return true;
  }

  void measure_top_level(int first) {
    const std::vector<int> top = children_of(Uplink::kCore);
    for (const int index : top) {
      if (index < first) continue;
      const Uplink& other = uplinks_[top.front()];
      // Between two groups there is only one cut.
      if (top.size() == 2 && index == top.back() && other.is_narrow) {
        uplinks_[index].out_bits_per_second = other.in_bits_per_second;
        uplinks_[index].in_bits_per_second = other.out_bits_per_second;
        uplinks_[index].is_narrow = true;
      } else {
        uplinks_[index] = measured(index);
      }
    }
  }

  // Taken in turn from each of the link's siblings, so that none of theirs is the limit.
  HostList partners_for(int index) const {
    const std::vector<int> siblings = children_of(uplinks_[index].parent);
    HostList partners;
    for (std::size_t turn = 0; turn < plan_.rates.size(); ++turn) {
      for (const int sibling : siblings) {
        const HostList& hosts = uplinks_[sibling].hosts;
        if (sibling != index && turn < hosts.size()) partners.push_back(hosts[turn]);
      }
    }
    return partners;
  }

  // The sum of the flows' rates, which does not depend on how fairly they share.
  double load(const std::vector<Flow>& flows) const {
    const std::vector<double> rates = run_flows_(flows);
    return std::reduce(rates.begin(), rates.end());
  }

  // One way at a time, since a full queue also holds up the other way's acknowledgements.
  Uplink measured(int index) const {
    Uplink uplink = open_uplink(uplinks_[index].hosts);
    uplink.parent = uplinks_[index].parent;
    if (uplink.hosts.size() == 1) return uplink;
    const HostList partners = partners_for(index);
    std::array<std::vector<Flow>, 2> flows;  // out, and in
    for (std::size_t pair = 0; pair < std::min(partners.size(), uplink.hosts.size()); ++pair) {
      flows[0].push_back(
          paced_flow(uplink.hosts[pair], partners[pair], uplink.out_bits_per_second));
      flows[1].push_back(paced_flow(partners[pair], uplink.hosts[pair], uplink.in_bits_per_second));
    }
    std::array sums{load(flows[0]), load(flows[1])};
    // Most links are as wide both ways, so a difference may be noise, which only lowers a rate.
    for (int retry = 0; retry < kRateRetries; ++retry) {
      const int lower = sums[0] < sums[1] ? 0 : 1;
      if (sums[lower] >= kEvenShare * sums[1 - lower]) break;
      sums[lower] = std::max(sums[lower], load(flows[lower]));
    }
    for (const int way : {0, 1}) {
      double asked = 0;
      for (const Flow& flow : flows[way]) asked += flow.bits_per_second;
      if (sums[way] >= kShortShare * asked) continue;
      (way == 0 ? uplink.out_bits_per_second : uplink.in_bits_per_second) = sums[way];
      uplink.is_narrow = true;
    }
    return uplink;
  }

  const LoadPlan& plan_;
  const RunFlows& run_flows_;
  std::vector<Uplink> uplinks_;
};

}  // namespace

LoadPlan plan_load(const Examination& examination) {
  LoadPlan plan{connected_hosts(examination)};
  const std::vector<HostRates> rates = examination.host_rates();
  for (const int host : plan.hosts) plan.rates.push_back(rates[host]);
  plan.orders = {numbers_below(plan.hosts.size()), order_by_round_trip(examination, plan.hosts)};
  const auto needs_several = [](const PathFacts& path) {
    return path.parallel_bits_per_second > path.bits_per_second;
  };
  if (std::ranges::any_of(examination.paths, needs_several)) plan.streams = kParallelStreams;
  return plan;
}

std::vector<Uplink> find_uplinks(const LoadPlan& plan, const RunFlows& run_flows) {
  return UplinkFinder(plan, run_flows).run();
}

}  // namespace ringrun::detail::doctor
