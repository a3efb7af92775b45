#include <random>
#include <set>

#include "collectives/synthesis/bounds.hpp"
#include "collectives/synthesis/partition.hpp"
#include "tests/collectives/schedules/samples.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::synthesis {
namespace {

using samples::example;
using samples::with;

const std::string kStar = R"({"ranks": 2, "switches": ["leaf"], "links": [
  {"from": 0, "to": "leaf", "gigabytes_per_second": 25, "latency_us": 3},
  {"from": 1, "to": "leaf", "gigabytes_per_second": 25, "latency_us": 3}]})";

// The nodes on each path between two ranks.
std::set<std::vector<int>> paths_between(const Network& network, int from, int to) {
  std::set<std::vector<int>> paths;
  const Network::Route& route = network.route(from, to);
  for (int index = 0; index < route.paths; ++index) {
    std::vector<int> nodes;
    for (const int id : network.path(route, index)) nodes.push_back(network.links()[id].to);
    paths.insert(nodes);
  }
  return paths;
}

TEST_CASE("a topology is the same however it was saved or typed") {
  const std::vector<TopologyLink> links = parse_topology(kStar, "t").links;
  CHECK(links == std::vector<TopologyLink>{
                     {0, 2, 25e3, 3}, {1, 2, 25e3, 3}, {2, 0, 25e3, 3}, {2, 1, 25e3, 3}});
  for (const std::string& text :
       {"\xef\xbb\xbf" + kStar, "// mine\r\n" + kStar, with(kStar, "25,", "\"25\","),
        with(kStar, "\"from\": 1", "\"from\": \"1\""),
        with(kStar, "\"ranks\": 2", "\"ranks\": 2.0"),
        std::string(R"({"shape": "clos", "leaves": 1, "ranks_per_leaf": 2,
                        "leaf_link": {"gigabytes_per_second": 25, "latency_us": 3}})")}) {
    CHECK(parse_topology(text, "t").links == links);
  }
}

TEST_CASE("a bad topology is refused with the place") {
  const auto [old, fresh, message] = GENERATE(table<std::string, std::string, std::string>({
      {"\"to\": \"leaf\"", "\"to\": \"laef\"", "t:2: links[0].to names the unknown switch 'laef'"},
      {"25,", "0,", "links[0].gigabytes_per_second is 0"},
      {"3}", "-3}", "links[0].latency_us is -3"},
      {"\"from\": 1", "\"from\": 2", "links[1].from is 2; give a whole number from 0 to 1"},
      {"\"from\": 1", "\"from\": 0", "links[1] repeats the link from rank 0 to switch 'leaf'"},
      {"\"ranks\": 2", "\"ranks\": 3", "disconnected: no path leads from rank 0 to rank 2"},
      {"3}]", "3, \"one_way\": true}]", "no path leads from rank 0 to rank 1"},
      {"\"ranks\": 2", "\"ranks\": 1e9", "from 1 to 1024"},
      {"\"latency_us\"", "\"latency\"", "links[0] has the unknown key 'latency'"},
      {"\"from\": 0,", "\"from\": 0, \"from\": 1,", "repeats the key 'from'"},
      {"3}]", "3},]", ":3: not valid JSON"},
      {"{", "{\"version\": 2, ", "version is newer"},
      {"{", R"({"changes": [{"from": 0, "to": 1, "missing": true}], )", "changes[0] names no link"},
      {"{", std::string(1000, '['), "nested too deeply"},
  }));
  CHECK_THROWS_WITH(parse_topology(with(kStar, old, fresh), "t"), Mentions(message));
}

TEST_CASE("a send takes the fewest hops through switches alone, and of those the widest") {
  using Paths = std::set<std::vector<int>>;
  const Network boxes(example("a100-2"));  // nodes 16 and 17 are the hosts, 18 the leaf
  CHECK(paths_between(boxes, 0, 1) == Paths{{16, 1}});
  CHECK(paths_between(boxes, 0, 9) == Paths{{18, 9}});
  CHECK(paths_between(Network(example("h800-16")), 0, 9).empty());

  const Network clos(example("clos-32"));  // 32 to 35 are leaves; the last lacks spine 37
  CHECK(paths_between(clos, 0, 8) == Paths{{32, 36, 33, 8}, {32, 37, 33, 8}});
  CHECK(paths_between(clos, 0, 31) == Paths{{32, 36, 35, 31}});
}

TEST_CASE("symmetries do not depend on how ranks are numbered") {
  const auto [name, order, orbits, replicas] = GENERATE(table<std::string, double, int, int>({
      {"dgx1", 4, 2, 4},
      {"two-racks", 2 * 24 * 24, 1, 8},
      {"a100-2", 2 * 40320.0 * 40320, 1, 16},
      {"a100-2-slow-nic", 5040 * 40320.0, 3, 1},
      {"mesh-5x5", 8, 6, 1},
      {"torus-3x3x3", 6 * 6 * 6 * 6, 1, 27},
  }));
  INFO(name);
  Topology topology = example(name);
  Permutation renamed(topology.nodes());
  std::iota(renamed.begin(), renamed.end(), 0);
  std::shuffle(renamed.begin(), renamed.begin() + topology.ranks, std::mt19937(3));
  for (TopologyLink& link : topology.links)
    link = {renamed[link.from], renamed[link.to], link.bytes_per_us, link.latency_us};

  const Symmetry symmetry = find_symmetry(topology);
  CHECK(std::pow(10, symmetry.log10_order) == Approx(order));
  CHECK(std::ssize(set_sizes(symmetry.orbits.of_rank)) == orbits);
  CHECK(std::ssize(symmetry.replication.elements) == replicas);
  for (const int size : set_sizes(symmetry.replication.orbits.of_rank)) CHECK(size == replicas);
}

TEST_CASE("lower bounds equal the cuts worked out by hand") {
  using enum Collective;
  const auto [name, collective, gigabytes_per_second] =
      GENERATE(table<std::string, Collective, double>({
          {"dgx1", all_gather, 8 * 150 / 7.0},
          {"a100-2", all_gather, 16 * 325 / 15.0},
          {"a100-2-slow-nic", reduce_scatter, 16 * 305 / 15.0},
          {"a100-4", all_gather, 32 * 200 / 24.0},
          {"mesh-5x5", all_gather, 25 * 100 / 24.0},
          {"two-racks", all_gather, 8 * 0.025 / 4},
          {"two-racks", all_reduce, 0.025},
          {"two-racks", all_to_all, 8 * 0.025 / 16},
          {"torus-3x3x3", all_to_all, 27 * 300 / 54.0},
          {"a100-2", broadcast, 200},
      }));
  INFO(name << " " << name_of(collective));
  const Topology topology = example(name);
  const double blocks = collective == all_reduce || collective == broadcast ? 1 : topology.ranks;
  const double time_us =
      lower_bound_us(topology, find_symmetry(topology).orbits, collective, 0, 1e12);
  CHECK(blocks * 1e9 / time_us == Approx(gigabytes_per_second).epsilon(1e-4));
}

}  // namespace
}  // namespace ringrun::detail::synthesis
