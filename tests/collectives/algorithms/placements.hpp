#pragma once

#include <algorithm>
#include <vector>

#include "collectives/algorithms/selection.hpp"

namespace ringrun::detail::samples {

enum class Deal : std::uint8_t { in_blocks, interleaved };

struct Placement {
  std::vector<int> hosts;
  std::vector<Locality> localities;

  int ranks() const { return static_cast<int>(hosts.size()); }
  int host_count() const { return std::ranges::max(hosts) + 1; }
  int ranks_on(int host) const { return static_cast<int>(std::ranges::count(hosts, host)); }
};

struct Cluster {
  int hosts = 1;
  int numa_nodes = 1;  // in a host
  int l3_caches = 1;   // in a node
  int cores = 1;       // in a cache

  // A rank on every core. Interleaved ranks are dealt round the hosts, then the nodes, and so on.
  Placement filled(Deal deal) const {
    Placement placement;
    for (int rank = 0; rank < hosts * numa_nodes * l3_caches * cores; ++rank) {
      const bool in_blocks = deal == Deal::in_blocks;
      const int host = in_blocks ? rank / cores / l3_caches / numa_nodes : rank % hosts;
      const int node = (in_blocks ? rank / cores / l3_caches : rank / hosts) % numa_nodes;
      const int cache = (in_blocks ? rank / cores : rank / hosts / numa_nodes) % l3_caches;
      placement.hosts.push_back(host);
      placement.localities.push_back({std::int16_t(node), std::int16_t(node * l3_caches + cache)});
    }
    return placement;
  }
};

// What the built-in table runs for blocks of that size.
inline Schedule chosen_schedule(Collective collective, std::uint64_t block_bytes,
                                const Placement& placement, int root) {
  CallTraits call{collective, block_bytes * most_blocks(collective, placement.ranks()),
                  placement.ranks(), placement.host_count()};
  call.data_path = call.hosts == 1 ? DataPath::board : DataPath::host_boards;
  for (int host = 0; host < call.hosts; ++host)
    call.most_host_ranks = std::max(call.most_host_ranks, placement.ranks_on(host));
  return whole_schedule(select_algorithm(call), placement.hosts, root, placement.localities, true);
}

}  // namespace ringrun::detail::samples
