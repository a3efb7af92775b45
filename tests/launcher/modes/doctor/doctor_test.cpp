#include <random>
#include <set>

#include "base/text.hpp"
#include "launcher/modes/doctor/findings.hpp"
#include "tcpbench/sweep/statistics.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::doctor {
namespace {

using namespace tcpbench;

using Names = std::set<std::string>;

// Hosts h1, h2, ... on 10 Gbit/s links, with a few percent of noise.
Examination healthy_cluster(int hosts) {
  Examination exam;
  std::mt19937 random(hosts);
  const auto address = [](int host) { return "10.0.0." + std::to_string(host + 1); };
  for (int from = 0; from < hosts; ++from) {
    exam.hosts.push_back({.name = "h" + std::to_string(from + 1),
                          .version = "1.0",
                          .interfaces = {{"eth0", 1500, 10e9, {address(from)}}}});
    for (int to = 0; to < hosts; ++to) {
      if (from == to) continue;
      exam.add({.from = from,
                .to = to,
                .from_address = address(from),
                .to_address = address(to),
                .route_mtu_bytes = 1500,
                .largest_packet_bytes = 1500,
                .bits_per_second = std::uniform_real_distribution(8.8e9, 9.4e9)(random),
                .variation_percent = 2});
    }
  }
  return exam;
}

using Harm = void (*)(PathFacts&);
void slow_down(PathFacts& path) { path.bits_per_second = 0.94e9; }

template <typename Where>
void harm_paths(Examination& exam, Harm harm, Where where) {
  for (PathFacts& path : exam.paths) {
    if (where(path.from, path.to)) harm(path);
  }
}

// "h2" for a host, "h1-h2" for a link, and "" for the network.
Names blamed(const std::vector<Finding>& findings, Severity severity = Severity::fault) {
  Names names;
  for (const Finding& finding : findings) {
    if (finding.severity != severity) continue;
    names.insert(finding.host + (finding.peer.empty() ? "" : "-" + finding.peer));
  }
  return names;
}

TEST_CASE("rounds cover each direction once, with no host twice in one") {
  for (int hosts = 2; hosts <= 17; ++hosts) {
    const std::vector<Round> rounds = plan_rounds(hosts, [](Pair) { return true; });
    std::multiset<std::pair<int, int>> seen;
    for (const Round& round : rounds) {
      std::set<int> busy;
      for (const Pair pair : round) {
        seen.emplace(pair.from, pair.to);
        busy.insert({pair.from, pair.to});
      }
      REQUIRE(busy.size() == 2 * round.size());
      REQUIRE(*busy.rbegin() < hosts);
    }
    CHECK(static_cast<int>(seen.size()) == hosts * (hosts - 1));
    CHECK(std::set(seen.begin(), seen.end()).size() == seen.size());
    CHECK(static_cast<int>(rounds.size()) <= 2 * hosts);
  }
}

TEST_CASE("a healthy cluster without RDMA gets one note and nothing else") {
  const Examination exam = healthy_cluster(GENERATE(2, 3, 4, 32));
  const std::vector<Finding> findings = analyse(exam);
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].severity == Severity::note);
  CHECK(doubtful_paths(exam, nullptr).empty());
}

TEST_CASE("the faulty host is blamed and its partners are not, whatever ails it") {
  const Harm harm = GENERATE(
      as<Harm>{}, slow_down,
      [](PathFacts& path) {
        path = {path.from, path.to, "no answer"};
      },
      [](PathFacts& path) { path.lost_percent = 1; },
      [](PathFacts& path) { path.retransmit_percent = 3; },
      [](PathFacts& path) { path.largest_packet_bytes = 1400; },
      [](PathFacts& path) { path.rdma.error = "no answer"; });
  for (const int hosts : {3, 4, 9}) {
    for (int culprit = 0; culprit < hosts; ++culprit) {
      for (const int sides : {1, 2, 3}) {
        Examination exam = healthy_cluster(hosts);
        for (PathFacts& path : exam.paths) path.rdma.bits_per_second = 9e9;
        harm_paths(exam, harm, [&](int from, int to) {
          return ((sides & 1) != 0 && from == culprit) || ((sides & 2) != 0 && to == culprit);
        });
        const std::vector<Finding> findings = analyse(exam);
        CAPTURE(hosts, culprit, sides);
        REQUIRE(blamed(findings) == Names{exam.hosts[culprit].name});
        REQUIRE(blamed(findings, Severity::warning).empty());
      }
    }
  }
}

TEST_CASE("several causes are told apart") {
  Examination exam = healthy_cluster(GENERATE(4, 8));
  SECTION("two slow hosts") {
    harm_paths(exam, slow_down, [](int from, int to) { return from < 2 || to < 2; });
    CHECK(blamed(analyse(exam)) == Names{"h1", "h2"});
  }
  SECTION("a slow host and a slow link") {
    harm_paths(exam, slow_down, [](int from, int to) { return from == 3 || from + to == 1; });
    CHECK(blamed(analyse(exam)) == Names{"h4", "h1-h2"});
  }
  SECTION("a lossy host, on one of whose paths TCP also suffers") {
    harm_paths(
        exam, [](PathFacts& path) { path.lost_percent = 1; }, [](int, int to) { return to == 1; });
    exam.paths[0].retransmit_percent = 1;
    CHECK(blamed(analyse(exam)) == Names{"h2"});
  }
  SECTION("a narrow uplink between racks of two is no host's fault") {
    harm_paths(exam, slow_down, [](int from, int to) { return from / 2 != to / 2; });
    CHECK(blamed(analyse(exam)) == Names{""});
  }
  SECTION("one outstanding pair does not make the rest faulty") {
    exam = healthy_cluster(8);
    for (HostFacts& host : exam.hosts) host.interfaces[0].bits_per_second = 0;
    harm_paths(
        exam, [](PathFacts& path) { path.bits_per_second *= 10; },
        [](int from, int to) { return from + to == 1; });
    CHECK(blamed(analyse(exam)).empty());
  }
}

TEST_CASE("an interface's MTU is compared with its partners'") {
  Examination exam = healthy_cluster(4);
  exam.hosts[2].interfaces[0].mtu_bytes = 9000;
  exam.hosts[0].interfaces.push_back({"docker0", 1400, 0, {"172.17.0.1"}});
  const std::vector<Finding> findings = analyse(exam);
  CHECK(blamed(findings) == Names{"h3"});
  CHECK_THAT(findings[0].message, Mentions("h1 has 1500 and h3 has 9000"));

  exam = healthy_cluster(2);
  exam.hosts[1].interfaces[0].mtu_bytes = 9000;
  CHECK(blamed(analyse(exam)) == Names{"h1-h2"});
}

TEST_CASE("what all paths share is a warning or a note, and no fault") {
  const auto [harm, words] = GENERATE(table<Harm, std::string>({
      {slow_down, "below link speed"},
      {[](PathFacts& path) { path.retransmit_percent = 2; }, "retransmissions"},
      {[](PathFacts& path) { path.variation_percent = 40; }, "unsteady"},
      {[](PathFacts& path) { path.largest_packet_bytes = 0; }, "no UDP"},
      {[](PathFacts& path) { path.route_mtu_bytes = path.largest_packet_bytes = 1400; }, "smaller"},
      {[](PathFacts& path) {
         path.parallel_bits_per_second = std::exchange(path.bits_per_second, 5e9);
       },
       "CPU-bound"},
  }));
  Examination exam = healthy_cluster(4);
  harm_paths(exam, harm, [](int, int) { return true; });
  const std::vector<Finding> findings = analyse_paths(exam, nullptr);
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].severity != Severity::fault);
  CHECK_THAT(findings[0].message, Mentions(words) && Mentions("across the network"));
}

TEST_CASE("a second measurement clears a doubt or confirms it") {
  Examination exam = healthy_cluster(4);
  const PathFacts good = exam.paths[0];
  slow_down(exam.paths[0]);
  REQUIRE(doubtful_paths(exam, nullptr) == std::vector<Pair>{{0, 1}});
  const bool recovers = GENERATE(false, true);
  exam.add(recovers ? good : PathFacts(exam.paths[0]));
  CHECK(doubtful_paths(exam, nullptr).empty());
  CHECK(blamed(analyse(exam)).empty() == recovers);
}

TEST_CASE("hosts are checked for version, ports, GIDs and locked memory") {
  Examination exam = healthy_cluster(5);
  for (HostFacts& host : exam.hosts) {
    host.rdma_ports = {{"mlx5_0 port 1", "active", true, true, "Ethernet", 1024, 1e10, {"::1"}}};
  }
  exam.hosts[0].version = "0.9";
  exam.hosts[1].locked_limit_bytes = 65536;
  exam.hosts[2].rdma_ports[0].gids.clear();
  exam.hosts[3].rdma_ports.push_back({"mlx5_1 port 1", "down"});
  exam.hosts[4].rdma_ports.clear();
  const std::vector<Finding> findings = analyse(exam);
  CHECK(blamed(findings).empty());
  CHECK(blamed(findings, Severity::warning) == Names{"h1", "h2", "h3"});
  CHECK(blamed(findings, Severity::note) == Names{"h4", "h5"});
}

TEST_CASE("a baseline shows a loss of speed that all hosts share") {
  Examination exam = healthy_cluster(4);
  const Baseline baseline = parse_baseline(baseline_text(exam), "saved");
  CHECK(blamed(analyse(exam, &baseline)).empty());
  harm_paths(exam, slow_down, [](int, int) { return true; });
  CHECK(blamed(analyse(exam)).empty());
  CHECK(blamed(analyse(exam, &baseline)) == Names{""});
  CHECK(blamed(analyse(healthy_cluster(5), &baseline), Severity::note) == Names{"", "h5"});
}

TEST_CASE("half the rate is a warning where all rates waver") {
  Examination exam = healthy_cluster(4);
  for (HostFacts& host : exam.hosts)
    host.interfaces[0] = {"eth0", 1500, 0, host.interfaces[0].addresses};
  for (PathFacts& path : exam.paths) path.variation_percent = 15;
  const Baseline baseline = parse_baseline(baseline_text(exam), "saved");
  const Harm halve = [](PathFacts& path) { path.bits_per_second /= 2; };
  CHECK(blamed(analyse(exam, &baseline), Severity::warning).empty());
  harm_paths(exam, halve, [](int from, int) { return from == 1; });
  CHECK(blamed(analyse(exam), Severity::warning) == Names{"h2"});
  harm_paths(exam, halve, [](int from, int) { return from != 1; });
  CHECK(blamed(analyse(exam, &baseline), Severity::warning) == Names{""});
  CHECK(blamed(analyse(exam, &baseline)).empty());
}

TEST_CASE("a baseline of version 1 is read, and others are refused with the reason") {
  const std::string text =
      read_file(RINGRUN_SOURCE_DIR "/tests/launcher/modes/doctor/baseline-v1.json", kMiB);
  const Baseline baseline = parse_baseline("\xef\xbb\xbf" + text, "file");
  CHECK(baseline.at({"h1", "h2"}).rdma_bits_per_second == 9.8e9);
  CHECK(baseline.at({"h2", "h1"}).tcp_bits_per_second == 9.3e9);

  const auto changed = [&text](const std::string& from, const std::string& to) {
    return parse_baseline(std::string(text).replace(text.find(from), from.size(), to), "file");
  };
  CHECK_THROWS_WITH(changed(": 1,", ": 2,"), Mentions("version 2") && Mentions("newer"));
  CHECK_THROWS_WITH(changed("9300000000", "\"fast\""), Mentions("paths[1].tcp_bits"));
  CHECK_THROWS_WITH(changed(": 1,", ": 1"), Mentions("file:4: "));
  CHECK_THROWS_WITH(parse_baseline(R"({"hosts": []})", "file"), Mentions("not a baseline"));
}

TEST_CASE("a baseline that release 0.1.0 wrote opens whole") {
  const Baseline baseline = parse_baseline(
      read_file(RINGRUN_SOURCE_DIR "/tests/launcher/modes/doctor/baseline-0.1.0.json", kMiB), "");
  REQUIRE(baseline.size() == 6);
  for (const auto& [ends, rates] : baseline) {
    const int from = ends.first.back() - '1';
    const int to = ends.second.back() - '1';
    CHECK(rates.tcp_bits_per_second == 9e9 + 1e8 * from + 1e7 * to);
    CHECK(rates.rdma_bits_per_second == (from == 2 || to == 2 ? 0 : 9.8e9));
    CHECK(rates.link_bits_per_second == 1e10);
  }
}

TEST_CASE("a baseline may have comments and quoted numbers") {
  const auto with_rate = [](const std::string& rate) {
    return parse_baseline(R"(# it's "healthy ]]
      {"format": "ringrun doctor baseline", /* } " */ "version": "1", // since May
       "paths": [{"from": "a//b#\"", "to": "/*", "tcp_bits_per_second": )" +
                              rate + "}]} // end",
                          "file");
  };
  for (const char* rate : {"9400000000", R"("9400000000")", R"(" 9.4e9 ")", "/*/ 1 */ 9.4e9"}) {
    CHECK(with_rate(rate).at({"a//b#\"", "/*"}).tcp_bits_per_second == 9.4e9);
  }
  for (const char* rate : {R"("nan")", R"("inf")", R"("-1")", R"("9G")", R"("")", "true"}) {
    CHECK_THROWS_WITH(with_rate(rate), Mentions("give a number from 0"));
  }
  CHECK_THROWS_WITH(with_rate("/*\n*/ 1 2"), Mentions("file:4: "));
  CHECK_THROWS_WITH(with_rate("1 /*"), Mentions("never closed"));
}

TEST_CASE("percentiles and margins") {
  CHECK(percentile({4, 1, 3, 2}, 50) == 2);
  CHECK(percentile({4, 1, 3, 2}, 99) == 4);
  CHECK(percentile({4, 1, 3, 2}, 0) == 1);
  // The deviation is 1.054, and Student's t for 9 degrees of freedom is 2.262.
  CHECK(relative_margin({9, 11, 9, 11, 9, 11, 9, 11, 9, 11}) == Approx(0.0754).epsilon(0.01));
  CHECK(relative_margin({0, 0, 0}) == 1);
}

}  // namespace
}  // namespace ringrun::detail::doctor
