#include <map>

#include "collectives/synthesis/topology.hpp"
#include "launcher/modes/doctor/findings.hpp"
#include "launcher/modes/doctor/topology_file.hpp"
#include "tests/launcher/modes/doctor/simulated_network.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::doctor {
namespace {

using Racks = std::vector<std::pair<int, double>>;
using HostSets = std::set<std::set<int>>;

constexpr double kHostRate = SimulatedNetwork::kHostRate;
constexpr double kWide = 1000;
constexpr unsigned kSeeds = 10;

HostSets hosts_behind(const auto& links) {
  HostSets sets;
  for (const auto& link : links) sets.emplace(link.hosts.begin(), link.hosts.end());
  return sets;
}

// Its paths have the rates that they would have alone. A switch takes 10 us, and a host 20.
Examination examination_of(SimulatedNetwork& network) {
  Examination exam;
  const auto hosts = static_cast<int>(network.hosts.size());
  for (int from = 0; from < hosts; ++from) {
    exam.hosts.push_back(
        {.name = "h" + std::to_string(from + 1), .version = "1.0", .copy_bits_per_second = 8e10});
    for (int to = 0; to < hosts; ++to) {
      if (from == to) continue;
      PathFacts path{.from = from,
                     .to = to,
                     .route_mtu_bytes = 1500,
                     .largest_packet_bytes = 1500,
                     .rtt_us = 100,
                     .bits_per_second = kHostRate};
      for (const SimulatedNetwork::Cut& cut : network.cuts) {
        if (cut.hosts.contains(from) == cut.hosts.contains(to)) continue;
        path.bits_per_second = std::min(path.bits_per_second, cut.bits_per_second);
        path.rtt_us += 20;
      }
      path.bits_per_second *= std::uniform_real_distribution(0.95, 1.0)(network.random);
      exam.add(path);
    }
  }
  network.plan = plan_load(exam);
  exam.uplinks = network.search();
  return exam;
}

TEST_CASE("racks and their uplinks' rates are found, whether or not one pair fills them") {
  const Racks racks =
      GENERATE(Racks{{4, 0.2}, {4, 0.2}}, Racks{{4, 2}, {4, 2}}, Racks{{2, 1}, {2, 1}},
               Racks{{2, 0.3}, {3, 0.3}, {4, 0.3}}, Racks{{2, 1}, {3, 1.5}, {4, 2}});
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SimulatedNetwork network(racks, seed);
    const std::vector<Uplink> uplinks = network.search();
    CAPTURE(racks[0].first, racks[0].second, seed);
    REQUIRE(hosts_behind(uplinks) == hosts_behind(network.cuts));
    REQUIRE_FALSE(network.is_misused);
    for (const SimulatedNetwork::Cut& cut : network.cuts) {
      const auto found = std::ranges::find(uplinks, *cut.hosts.begin(),
                                           [](const Uplink& uplink) { return uplink.hosts[0]; });
      CHECK(found->is_narrow);
      CHECK(found->out_bits_per_second == Approx(cut.bits_per_second).epsilon(0.1));
      CHECK(found->in_bits_per_second == Approx(cut.bits_per_second).epsilon(0.1));
    }
  }
}

TEST_CASE("a flat network has no groups, whatever else slows its flows") {
  const int ailment = GENERATE(range(0, 5));
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SimulatedNetwork network({{4, kWide}, {4, kWide}}, seed);
    switch (ailment) {
      case 0: break;
      case 1: network.hiccup_share = 0.2; break;
      case 2: network.hiccup_share = 1; break;
      case 3: network.weak_hosts = {2, 5}; break;
      default: network.plan.rates[3] = {kHostRate / 10, kHostRate};
    }
    CAPTURE(seed, ailment);
    CHECK(network.search().empty());
  }
}

TEST_CASE("racks that share a further narrow link are a group of groups") {
  SimulatedNetwork network(Racks(4, {4, 1.5}), GENERATE(0, 1));
  for (const int first : {0, 8}) {
    const auto pod = network.hosts.begin() + first;
    network.cuts.push_back({{pod, pod + 8}, kHostRate});
  }
  const std::vector<Uplink> uplinks = network.search();
  REQUIRE(hosts_behind(uplinks) == hosts_behind(network.cuts));
  for (const Uplink& uplink : uplinks) {
    const bool is_rack = uplink.hosts.size() == 4;
    CHECK(uplink.out_bits_per_second == Approx(is_rack ? 1.5e9 : 1e9).epsilon(0.1));
    REQUIRE((uplink.parent != Uplink::kCore) == is_rack);
    if (is_rack) CHECK(std::ranges::includes(uplinks[uplink.parent].hosts, uplink.hosts));
  }
}

TEST_CASE("round trips lead to a cut that random rounds hardly fill") {
  SimulatedNetwork network(Racks(2, {32, 16}), 0);
  CHECK(hosts_behind(examination_of(network).uplinks) == hosts_behind(network.cuts));
}

TEST_CASE("the rounds grow with the racks, and hardly with the hosts") {
  const auto [racks, most_rounds] = GENERATE(table<Racks, int>({{Racks{{8, kWide}}, 12},
                                                                {Racks{{64, kWide}}, 16},
                                                                {Racks(2, {4, 1}), 24},
                                                                {Racks(2, {32, 8}), 40},
                                                                {Racks(8, {8, 2}), 70}}));
  SimulatedNetwork network(racks, 0);
  const HostSets found = hosts_behind(network.search());
  CHECK(found == (racks.size() == 1 ? HostSets{} : hosts_behind(network.cuts)));
  CHECK(network.rounds <= most_rounds);
}

TEST_CASE("hosts with broken paths are left out of the load, and of a topology") {
  SimulatedNetwork network({{6, kWide}}, 0);
  Examination exam = examination_of(network);
  for (PathFacts& path : exam.paths) {
    if (path.to == 2 && path.from < 2) path.error = "no answer";
  }
  exam.hosts[5].error = "no ssh";
  CHECK(plan_load(exam).hosts == HostList{0, 1, 3, 4});
  CHECK(obstacle_to_topology(exam, {0, 1, 3}).empty());
  CHECK_THAT(obstacle_to_topology(exam, {0, 2}), Mentions("h3 has a broken path"));
}

TEST_CASE("an uplink is named once, and no host is blamed for it") {
  const double uplink = GENERATE(0.2, 1.0);
  SimulatedNetwork network({{2, uplink}, {6, uplink}}, 0);
  Examination exam = examination_of(network);
  // As when they are measured side by side.
  for (PathFacts& path : exam.paths) {
    const std::set<int>& rack = network.cuts[0].hosts;
    if (rack.contains(path.from) != rack.contains(path.to)) path.bits_per_second /= 2;
  }
  CHECK(analyse_paths(exam, nullptr).empty());
  const std::vector<Finding> findings = analyse_uplinks(exam);
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].severity == (uplink < 1 ? Severity::fault : Severity::note));

  const int ill = *network.cuts[1].hosts.begin();
  for (PathFacts& path : exam.paths) {
    if (path.from == ill) path.bits_per_second = std::min(path.bits_per_second, 0.3 * kHostRate);
  }
  const std::vector<Finding> faults = analyse_paths(exam, nullptr);
  REQUIRE(faults.size() == 1);
  CHECK(faults[0].host == exam.hosts[ill].name);
}

#if RINGRUN_BUILD_SYNTH
TEST_CASE("the topology has a rank for each slot, and one rate for links that are alike") {
  SimulatedNetwork network(Racks(2, {3, 0.5}), 0);
  const Examination exam = examination_of(network);
  const std::vector<int> host_of_rank{0, 1, 2, 3, 4, 5, 0, 0};
  const synthesis::Topology topology =
      synthesis::parse_topology(topology_text(exam, host_of_rank), "saved");
  CHECK(topology.ranks == 8);
  CHECK(synthesis::is_two_way(topology));

  std::map<double, int> links_by_rate;
  std::map<int, const synthesis::TopologyLink*> link_of_rank;
  for (const synthesis::TopologyLink& link : topology.links) {
    ++links_by_rate[link.bytes_per_us];
    if (link.from < topology.ranks) link_of_rank[link.from] = &link;
  }
  REQUIRE(links_by_rate.size() == 3);
  auto kind = links_by_rate.begin();
  for (const auto& [bytes_per_us, links] : {std::pair(62.5, 4), {125, 12}, {5000, 6}}) {
    CHECK(kind->first == Approx(bytes_per_us).epsilon(0.06));
    CHECK(kind++->second == links);
  }
  CHECK(link_of_rank[6]->to == link_of_rank[0]->to);
  for (int rank = 2; rank < 6; ++rank) {
    const std::set<int>& rack = network.cuts[0].hosts;
    CHECK((link_of_rank[rank]->to == link_of_rank[1]->to) ==
          (rack.contains(rank) == rack.contains(1)));
    CHECK(link_of_rank[rank]->latency_us == 25);  // two of these are half a round trip
  }
}
#endif

}  // namespace
}  // namespace ringrun::detail::doctor
