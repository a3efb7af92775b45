// Counts the links and the bytes of gathers, scatters and reproducible reductions.
#include <map>
#include <set>

#include "collectives/algorithms/selection.hpp"
#include "collectives/verifier/verifier.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

std::vector<int> hosts_in_blocks(int hosts, int ranks_per_host) {
  std::vector<int> host_of_rank(std::size_t(hosts) * ranks_per_host);
  for (int rank = 0; rank < std::ssize(host_of_rank); ++rank)
    host_of_rank[rank] = rank / ranks_per_host;
  return host_of_rank;
}

struct LinkUse {
  std::size_t most_peers = 0;      // of one rank
  double blocks_sent = 0;          // by all ranks
  double blocks_across = 0;        // of those, to another host
  double busiest_host_blocks = 0;  // into one host, or out of it
};

LinkUse link_use(const Schedule& schedule, const std::vector<int>& host_of_rank) {
  LinkUse use;
  std::vector<std::set<int>> peers(host_of_rank.size());
  std::map<int, double> sent, taken;
  const auto count = [&](int from, int to, double blocks) {
    peers[from].insert(to);
    peers[to].insert(from);
    use.most_peers = std::max({use.most_peers, peers[from].size(), peers[to].size()});
    use.blocks_sent += blocks;
    if (host_of_rank[from] == host_of_rank[to]) return;
    use.blocks_across += blocks;
    use.busiest_host_blocks = std::max({use.busiest_host_blocks, sent[host_of_rank[from]] += blocks,
                                        taken[host_of_rank[to]] += blocks});
  };
  for (int rank = 0; rank < std::ssize(schedule.ranks); ++rank) {
    for (const Lane& lane : schedule.ranks[rank].lanes) {
      for (const Step& step : lane) {
        const auto sink = std::ranges::find(step.sinks, Place::link, &Operand::place);
        if (sink == step.sinks.end()) continue;
        count(rank, sink->peer, double(step.chunks) / schedule.ranks[rank].chunks_per_block);
      }
    }
  }
  return use;
}

// Of the algorithm that the table chooses, once the verifier has proved it.
LinkUse link_use_of_choice(Collective collective, std::uint64_t block_bytes,
                           const std::vector<int>& host_of_rank) {
  CallTraits call{collective};
  call.ranks = int(host_of_rank.size());
  call.hosts = host_of_rank.back() + 1;
  call.most_host_ranks = call.ranks / call.hosts;
  call.bytes = block_bytes * most_blocks(collective, call.ranks);
  if (reduces(collective)) call.order = ReductionOrder::left_to_right;
  const Schedule schedule = whole_schedule(select_algorithm(call), host_of_rank,
                                           has_root(collective) ? call.ranks / 3 : 0);
  const Verification proof = verify_schedule(schedule);
  INFO(schedule.name << ": " << proof.summary());
  REQUIRE(proof.valid());
  return link_use(schedule, host_of_rank);
}

TEST_CASE("The root of a gather or scatter has few links, and long blocks take two hops at most") {
  const Collective collective = GENERATE(Collective::gather, Collective::scatter);
  CHECK(link_use_of_choice(collective, 64, hosts_in_blocks(512, 1)).most_peers <= 7 * 3);

  // Longer blocks go straight, since a relay would bring more bytes than need be into its host.
  CHECK(link_use_of_choice(collective, 1 << 20, hosts_in_blocks(256, 1)).blocks_sent == 255);
  const LinkUse lone_ranks = link_use_of_choice(collective, 32 << 10, hosts_in_blocks(256, 1));
  CHECK(lone_ranks.most_peers <= 2 * 15);
  CHECK(lone_ranks.blocks_sent < 2 * 255);
  const LinkUse full_hosts = link_use_of_choice(collective, 1 << 20, hosts_in_blocks(8, 32));
  CHECK(full_hosts.most_peers <= 7 + 31 + 1);
  CHECK(full_hosts.blocks_across == 7 * 32);
}

TEST_CASE("A reproducible reduction in a big job links no rank to all others") {
  using enum Collective;
  const Collective collective = GENERATE(all_reduce, reduce, reduce_scatter, scan, exclusive_scan);
  const std::uint64_t block_bytes = GENERATE(8, 1 << 20);
  CAPTURE(name_of(collective), block_bytes);
  CHECK(link_use_of_choice(collective, block_bytes, hosts_in_blocks(8, 8)).most_peers <= 18);
}

TEST_CASE("A long reproducible reduction passes the link of a host twice at most") {
  const auto [hosts, ranks_per_host] = GENERATE(table<int, int>({{2, 4}, {4, 2}, {3, 16}}));
  const std::vector<int> host_of_rank = hosts_in_blocks(hosts, ranks_per_host);
  const auto passes = [&](Collective collective) {
    return link_use_of_choice(collective, 1 << 20, host_of_rank).busiest_host_blocks /
           most_blocks(collective, int(host_of_rank.size()));
  };
  CHECK(passes(Collective::all_reduce) == (hosts == 2 ? 1 : 2));
  CHECK(passes(Collective::reduce) <= 2);
  CHECK(passes(Collective::reduce_scatter) <= 1.001 + 1.0 / hosts);
}

}  // namespace
}  // namespace ringrun::detail
