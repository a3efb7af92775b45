// What the schedules that the built-in table chooses cost on big hosts and clusters. Run with
// --success to see each count.
#include <set>
#include <tuple>

#include "tests/collectives/algorithms/placements.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

constexpr int kLineBytes = 64;
constexpr int kMarkBytes = 8;

// The lines of others' memory that one rank touches in a call with blocks of up to 8 bytes.
int lines_touched(const Schedule& schedule, int block_bytes, int rank) {
  // A message is a header and its data in the receiver's memory, and a word of flow control.
  constexpr int kLinesOfMessage = 3;
  const RankSchedule& own = schedule.ranks[rank];
  std::set<std::tuple<Place, int, int>> lines;  // by owner, and by number in that place
  int count = 0;
  bool posts = false;
  // The line of a mark is others' too, so it counts for its writer as for its readers.
  const auto touch_mark = [&](const Operand& slot) {
    const std::vector<int>& roster = own.rosters.at(slot.index);
    const int place = int(std::ranges::find(roster, slot.peer) - roster.begin());
    lines.emplace(Place::board, -1 - slot.index, place * kMarkBytes / kLineBytes);
  };
  for (const Step& step : own.lanes.at(0)) {
    for (const Operand& sink : step.sinks) {
      posts |= uses_board(sink.place);
      if (sink.place == Place::link) count += kLinesOfMessage;
      if (sink.place == Place::board && !own.rosters.empty()) touch_mark(sink);
    }
    for (const Operand& source : step.sources) {
      if (source.place == Place::link) count += kLinesOfMessage;
      if (!uses_board(source.place) || source.peer == rank) continue;
      if (source.place == Place::board) {
        if (own.rosters.empty()) {
          lines.emplace(Place::board, source.peer, source.index);
        } else {
          touch_mark(source);
        }
        const bool is_in_flag = step.chunks == 0 || own.shared_chunks == 0;
        if (!is_in_flag) lines.emplace(Place::scratch, source.peer, source.index);
        continue;
      }
      for (int chunk = source.index; chunk < source.index + step.chunks; ++chunk)
        lines.emplace(Place::shared, source.peer, chunk * block_bytes / kLineBytes);
    }
  }
  // Unless the call shows that they have come this far, a writer reads its readers' counters.
  if (posts && !needs_every_rank(schedule.collective))
    count += int(own.board_readers ? own.board_readers->size() : schedule.ranks.size() - 1);
  return count + static_cast<int>(lines.size());
}

// For each host, in blocks.
std::vector<double> blocks_entering(const Schedule& schedule) {
  const std::vector<int>& hosts = schedule.host_of_rank;
  std::vector<double> blocks(std::ranges::max(hosts) + 1);
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    for (const Lane& lane : schedule.ranks[rank].lanes) {
      for (const Step& step : lane) {
        for (const Operand& source : step.sources) {
          if (source.place == Place::link && hosts[source.peer] != hosts[rank])
            blocks[hosts[rank]] += double(step.chunks) / schedule.ranks[rank].chunks_per_block;
        }
      }
    }
  }
  return blocks;
}

// The least that can enter a host, if all hosts have as many ranks and bear an even load.
double least_blocks_entering(Collective collective, const samples::Placement& placement, int host,
                             int root) {
  const double hosts = placement.host_count();
  const int inside = placement.ranks_on(host);
  const int outside = placement.ranks() - inside;
  const bool has_the_root = placement.hosts[root] == host;
  int runs = 0;  // each run of ranks here needs a prefix with new data from outside
  for (int rank = 1; rank < placement.ranks(); ++rank)
    runs += placement.hosts[rank] == host && placement.hosts[rank - 1] != host ? 1 : 0;
  switch (collective) {
    using enum Collective;
    case all_reduce: return 2 * (hosts - 1) / hosts;
    case reduce_scatter:  // each block's share must leave every host but its owner's
    case all_gather: return outside;
    case broadcast: return has_the_root ? 0 : 1;
    case reduce: return 1;  // as much leaves every host but the root's
    case gather: return has_the_root ? outside : 0;
    case scatter: return has_the_root ? 0 : inside;
    case all_to_all: return inside * outside;
    case scan:
    case exclusive_scan: return runs;
    case barrier: break;
  }
  return 0;
}

Collective each_collective() {
  return static_cast<Collective>(GENERATE(range(std::size_t{0}, kCollectiveNames.size())));
}

}  // namespace

TEST_CASE("In a short call on 256 ranks of a host, a rank touches at most 64 of others' lines") {
  using samples::Deal;
  const Collective collective = each_collective();
  const int block_bytes = GENERATE(4, 8);
  for (const auto& [cluster, deal] : {std::pair{samples::Cluster{1, 1, 1, 256}, Deal::in_blocks},
                                      {{1, 8, 2, 16}, Deal::in_blocks},
                                      {{1, 2, 16, 8}, Deal::interleaved}}) {
    const Schedule schedule = samples::chosen_schedule(
        collective, block_bytes, cluster.filled(deal), has_root(collective) ? 101 : 0);
    int most_lines = 0;
    for (int rank = 0; rank < 256; ++rank)
      most_lines = std::max(most_lines, lines_touched(schedule, block_bytes, rank));
    CAPTURE(name_of(collective), block_bytes, schedule.name, cluster.numa_nodes, cluster.l3_caches);
    CHECK(most_lines <= 64);
    CHECK(schedule.ranks[0].board_slots <= 6);
  }
}

TEST_CASE("In a long call, at most 1.05 times the least possible bytes enter each host") {
  using samples::Deal;
  const Collective collective = each_collective();
  for (const samples::Cluster cluster :
       {samples::Cluster{2, 1, 1, 2}, {3, 1, 1, 4}, {2, 2, 1, 6}, {17, 1, 1, 4}}) {
    for (const Deal deal : {Deal::in_blocks, Deal::interleaved}) {
      const samples::Placement placement = cluster.filled(deal);
      const int root = has_root(collective) ? 3 : 0;
      const Schedule schedule = samples::chosen_schedule(collective, 16 << 20, placement, root);
      const std::vector<double> blocks = blocks_entering(schedule);
      double worst_ratio = 0;
      for (int host = 0; host < cluster.hosts; ++host) {
        if (blocks[host] == 0) continue;
        worst_ratio = std::max(
            worst_ratio, blocks[host] / least_blocks_entering(collective, placement, host, root));
      }
      CAPTURE(name_of(collective), schedule.name, cluster.hosts, placement.ranks(), int(deal));
      CHECK(worst_ratio <= 1.05);
    }
  }
}

TEST_CASE("The steps of a rank's composed schedule grow no faster than the ranks") {
  for (const samples::Cluster cluster :
       {samples::Cluster{1, 4, 8, 32}, {128, 1, 1, 8}, {4, 1, 1, 256}}) {
    const samples::Placement placement = cluster.filled(samples::Deal::interleaved);
    for (const Algorithm& algorithm : catalogue()) {
      if (!algorithm.name.starts_with("hierarchical")) continue;
      std::size_t operands = 0;
      for (const Lane& lane :
           algorithm
               .generate({algorithm.collective, 0, 0, placement.hosts, placement.localities, true})
               .lanes) {
        for (const Step& step : lane) operands += step.sources.size() + step.sinks.size();
      }
      CAPTURE(algorithm.name, name_of(algorithm.collective), cluster.hosts);
      CHECK(operands <= 4 * kHostFanIn * placement.hosts.size());
    }
  }
}

}  // namespace ringrun::detail
