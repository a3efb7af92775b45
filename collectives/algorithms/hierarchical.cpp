// All-reduces whose data crosses the network once per host, however many ranks a host has.
//
// The message is cut into slices. One rank of each host owns a slice: it reduces the host's shares,
// all-reduces them with the slice's owners on the other hosts, and hands out the result. The three
// phases are lanes, so the network stays busy while the hosts work on neighbouring tiles.
#include <algorithm>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

enum Phase { kWithinHost, kAcrossHosts, kHandOut };  // each is a lane and a channel

std::vector<std::vector<int>> ranks_by_host(const Participant& self) {
  std::vector<std::vector<int>> hosts(std::ranges::max(self.host_of_rank) + 1);
  for (int rank = 0; rank < self.ranks(); ++rank) hosts[self.host_of_rank[rank]].push_back(rank);
  return hosts;
}

void run_in_turn(std::vector<Lane>& lanes) {
  std::erase_if(lanes, [](const Lane& lane) { return lane.empty(); });
  for (int lane = 1; lane < std::ssize(lanes); ++lane) {
    lanes[lane].front().after = {{lane - 1, static_cast<int>(lanes[lane - 1].size()) - 1}};
  }
}

template <typename AcrossHosts>
RankSchedule by_slices(const Participant& self, int slices, int slice_chunks,
                       AcrossHosts across_hosts) {
  const auto hosts = ranks_by_host(self);
  const int host = self.host_of_rank[self.rank];
  const std::vector<int>& locals = hosts[host];
  const int own_slice = static_cast<int>(std::ranges::find(locals, self.rank) - locals.begin());
  const int own_chunk = own_slice * slice_chunks;
  std::vector<Lane> lanes(3);

  for (int slice = 0; slice < slices; ++slice) {
    if (slice == own_slice) continue;
    lanes[kWithinHost].push_back(
        {{input(slice * slice_chunks)}, {link(locals[slice], kWithinHost)}, slice_chunks});
  }
  if (own_slice < slices) {
    Place partial = Place::input;
    for (const int peer : locals) {
      if (peer == self.rank) continue;
      lanes[kWithinHost].push_back(
          {{{partial, own_chunk}, link(peer, kWithinHost)}, {output(own_chunk)}, slice_chunks});
      lanes[kHandOut].push_back({{output(own_chunk)}, {link(peer, kHandOut)}, slice_chunks});
      partial = Place::output;
    }
    Team owners{{}, host, kAcrossHosts};
    for (const std::vector<int>& ranks : hosts) owners.members.push_back(ranks[own_slice]);
    across_hosts(lanes[kAcrossHosts], owners, partial, own_chunk);
  }
  for (int slice = 0; slice < slices; ++slice) {
    if (slice == own_slice) continue;
    lanes[kHandOut].push_back(
        {{link(locals[slice], kHandOut)}, {output(slice * slice_chunks)}, slice_chunks});
  }
  run_in_turn(lanes);
  return {.chunks_per_block = slices * slice_chunks, .lanes = lanes};
}

}  // namespace

RankSchedule hierarchical_ring_all_reduce(const Participant& self) {
  const auto hosts = ranks_by_host(self);
  const auto& smallest = *std::ranges::min_element(hosts, {}, &std::vector<int>::size);
  return by_slices(self, static_cast<int>(smallest.size()), static_cast<int>(hosts.size()),
                   append_ring_all_reduce);
}

RankSchedule hierarchical_doubling_all_reduce(const Participant& self) {
  return by_slices(self, 1, 1, [](Lane& lane, const Team& owners, Place partial, int) {
    append_doubling_all_reduce(lane, owners, partial);
  });
}

}  // namespace ringrun::detail::algorithms
