// Graph topologies: those that every rank knows whole, and distributed ones.
#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/hints.hpp"
#include "bindings/mpi/communicators/splitting.hpp"

namespace ringrun::detail::mpi {
namespace {

const Topology& graph_of(MPI_Comm handle, int kind) {
  const Topology* topology = comm_of(handle).topology.get();
  if (topology == nullptr || topology->kind != kind) {
    fail(MPI_ERR_TOPOLOGY, kind == MPI_GRAPH
                               ? "the communicator has no graph topology"
                               : "the communicator has no distributed graph topology");
  }
  return *topology;
}

std::size_t not_negative(int number, const char* what) {
  if (number < 0) fail_value(MPI_ERR_ARG, what, number, "must not be negative");
  return number;
}

std::vector<int> checked_ranks(const int* ranks, std::size_t count, int size) {
  required_array(ranks, static_cast<MPI_Count>(count), "an array of ranks");
  for (const int rank : std::span(ranks, count)) {
    if (rank < 0 || rank >= size) fail_rank(MPI_ERR_RANK, "a neighbor", rank, size);
  }
  return {ranks, ranks + count};
}

std::vector<int> checked_weights(const int* weights, std::size_t count) {
  if (weights == MPI_UNWEIGHTED || count == 0) return std::vector<int>(count, 1);
  if (weights == nullptr || weights == MPI_WEIGHTS_EMPTY) fail_null("an array of weights");
  for (const int weight : std::span(weights, count)) not_negative(weight, "a weight");
  return {weights, weights + count};
}

void store_first(std::span<const int> values, int most, int* result) {
  std::copy_n(values.begin(), std::min(values.size(), not_negative(most, "an array's length")),
              result);
}

std::span<const int> neighbors_in(const Topology& graph, int node) {
  if (node < 0 || node >= std::ssize(graph.edge_ends)) {
    fail_rank(MPI_ERR_RANK, "the rank", node, std::ssize(graph.edge_ends));
  }
  const int first = node == 0 ? 0 : graph.edge_ends[node - 1];
  return std::span(graph.edges).subspan(first, graph.edge_ends[node] - first);
}

Topology checked_graph(const Comm& comm, int nnodes, const int* index, const int* edges) {
  if (not_negative(nnodes, "nnodes") > std::size_t(comm.size)) {
    fail(MPI_ERR_ARG, "the graph has more nodes than the communicator has ranks");
  }
  Topology graph{.kind = MPI_GRAPH, .edge_ends{index, index + nnodes}};
  if (!std::ranges::is_sorted(graph.edge_ends) || (nnodes > 0 && index[0] < 0)) {
    fail(MPI_ERR_ARG, "the index counts edges, so it must not fall or be negative");
  }
  graph.edges = checked_ranks(edges, nnodes > 0 ? index[nnodes - 1] : 0, nnodes);
  return graph;
}

std::uint64_t digest_of(const Topology& graph) {
  const std::uint64_t of_ends =
      std::accumulate(graph.edge_ends.begin(), graph.edge_ends.end(), std::uint64_t{0}, mix);
  return std::accumulate(graph.edges.begin(), graph.edges.end(), of_ends, mix);
}

void publish_distributed(const Comm& parent, Topology graph, MPI_Info info, MPI_Comm& result) {
  const auto made = Ref<Comm>::create();
  run_task(duplicate_ranks(parent, *made));
  made->topology = std::make_shared<Topology>(std::move(graph));
  apply_hints(*made, info);
  publish_comm(made, parent, result);
}

// One end of an edge, for the rank at that end.
struct EdgeEnd {
  int neighbor;
  int weight;
  int is_inbound;
};

// Sends each rank its list, and returns what all ranks sent this one.
std::vector<EdgeEnd> exchange_ends(const Comm& comm,
                                   const std::vector<std::vector<EdgeEnd>>& lists) {
  std::vector<EdgeEnd> sent;
  std::vector<std::size_t> sent_bytes;
  for (const auto& list : lists) {
    sent.insert(sent.end(), list.begin(), list.end());
    sent_bytes.push_back(list.size() * sizeof(EdgeEnd));
  }
  std::vector<std::size_t> received_bytes(comm.size);
  check(ringrun_all_to_all(comm.native, sent_bytes.data(), received_bytes.data(),
                           sizeof(std::size_t), nullptr));
  std::vector<EdgeEnd> received(std::reduce(received_bytes.begin(), received_bytes.end()) /
                                sizeof(EdgeEnd));
  check(ringrun_all_to_all_v(comm.native, sent.data(), sent_bytes.data(), nullptr, received.data(),
                             received_bytes.data(), nullptr, nullptr));
  return received;
}

}  // namespace

void api::Topo_test(MPI_Comm comm, int& status) {
  const Topology* topology = comm_of(comm).topology.get();
  status = topology != nullptr ? topology->kind : MPI_UNDEFINED;
}

void api::Graph_create(MPI_Comm comm, int nnodes, const int* index, const int* edges,
                       int /*reorder*/, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = intracomm_of(comm);
  Topology graph = checked_graph(parent, nnodes, index, edges);
  const Ref<Comm> made =
      split_comm(parent, parent.rank < nnodes ? 0 : MPI_UNDEFINED, 0, digest_of(graph));
  if (made) {
    if (made->size != nnodes) fail(MPI_ERR_NOT_SAME, "the ranks gave graphs of different sizes");
    const std::span<const int> own = neighbors_in(graph, made->rank);
    graph.sources.assign(own.begin(), own.end());
    graph.destinations = graph.sources;
    made->topology = std::make_shared<Topology>(std::move(graph));
  }
  publish_comm(made, parent, newcomm);
}

void api::Graph_map(MPI_Comm comm, int nnodes, const int* index, const int* edges, int& newrank) {
  const Comm& parent = intracomm_of(comm);
  checked_graph(parent, nnodes, index, edges);
  newrank = parent.rank < nnodes ? parent.rank : MPI_UNDEFINED;
}

void api::Graphdims_get(MPI_Comm comm, int& nnodes, int& nedges) {
  nnodes = std::ssize(graph_of(comm, MPI_GRAPH).edge_ends);
  nedges = std::ssize(graph_of(comm, MPI_GRAPH).edges);
}

void api::Graph_get(MPI_Comm comm, int maxindex, int maxedges, int* index, int* edges) {
  store_first(graph_of(comm, MPI_GRAPH).edge_ends, maxindex, index);
  store_first(graph_of(comm, MPI_GRAPH).edges, maxedges, edges);
}

void api::Graph_neighbors_count(MPI_Comm comm, int rank, int& nneighbors) {
  nneighbors = std::ssize(neighbors_in(graph_of(comm, MPI_GRAPH), rank));
}

void api::Graph_neighbors(MPI_Comm comm, int rank, int maxneighbors, int* neighbors) {
  store_first(neighbors_in(graph_of(comm, MPI_GRAPH), rank), maxneighbors, neighbors);
}

void api::Dist_graph_create_adjacent(MPI_Comm comm, int indegree, const int* sources,
                                     const int* sourceweights, int outdegree,
                                     const int* destinations, const int* destweights, MPI_Info info,
                                     int /*reorder*/, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = intracomm_of(comm);
  publish_distributed(
      parent,
      {.kind = MPI_DIST_GRAPH,
       .sources = checked_ranks(sources, not_negative(indegree, "indegree"), parent.size),
       .destinations =
           checked_ranks(destinations, not_negative(outdegree, "outdegree"), parent.size),
       .is_weighted = sourceweights != MPI_UNWEIGHTED && destweights != MPI_UNWEIGHTED,
       .source_weights = checked_weights(sourceweights, indegree),
       .destination_weights = checked_weights(destweights, outdegree)},
      info, newcomm);
}

void api::Dist_graph_create(MPI_Comm comm, int n, const int* sources, const int* degrees,
                            const int* destinations, const int* weights, MPI_Info info,
                            int /*reorder*/, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = intracomm_of(comm);
  std::vector<int> tails;
  for (const int source : checked_ranks(sources, not_negative(n, "n"), parent.size)) {
    tails.insert(tails.end(), not_negative(*degrees++, "a degree"), source);
  }
  const std::vector<int> heads = checked_ranks(destinations, tails.size(), parent.size);
  const std::vector<int> edge_weights = checked_weights(weights, tails.size());
  std::vector<std::vector<EdgeEnd>> lists(parent.size);
  for (std::size_t edge = 0; edge < tails.size(); ++edge) {
    lists[tails[edge]].push_back({heads[edge], edge_weights[edge], 0});
    lists[heads[edge]].push_back({tails[edge], edge_weights[edge], 1});
  }
  Topology graph{.kind = MPI_DIST_GRAPH, .is_weighted = weights != MPI_UNWEIGHTED};
  for (const EdgeEnd& end : exchange_ends(parent, lists)) {
    (end.is_inbound != 0 ? graph.sources : graph.destinations).push_back(end.neighbor);
    (end.is_inbound != 0 ? graph.source_weights : graph.destination_weights).push_back(end.weight);
  }
  publish_distributed(parent, std::move(graph), info, newcomm);
}

void api::Dist_graph_neighbors_count(MPI_Comm comm, int& indegree, int& outdegree, int& weighted) {
  const Topology& graph = graph_of(comm, MPI_DIST_GRAPH);
  indegree = std::ssize(graph.sources);
  outdegree = std::ssize(graph.destinations);
  weighted = graph.is_weighted;
}

void api::Dist_graph_neighbors(MPI_Comm comm, int maxindegree, int* sources, int* sourceweights,
                               int maxoutdegree, int* destinations, int* destweights) {
  const Topology& graph = graph_of(comm, MPI_DIST_GRAPH);
  store_first(graph.sources, maxindegree, sources);
  store_first(graph.destinations, maxoutdegree, destinations);
  const auto is_wanted = [&graph](const int* weights) {
    return graph.is_weighted && weights != nullptr && weights != MPI_UNWEIGHTED &&
           weights != MPI_WEIGHTS_EMPTY;
  };
  if (is_wanted(sourceweights)) store_first(graph.source_weights, maxindegree, sourceweights);
  if (is_wanted(destweights)) store_first(graph.destination_weights, maxoutdegree, destweights);
}

}  // namespace ringrun::detail::mpi
