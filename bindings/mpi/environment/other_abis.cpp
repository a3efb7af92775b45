#include "bindings/mpi/other_abis.h"

#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/environment/api.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {
namespace {

static_assert(sizeof(MPIX_Status_details) == sizeof(StatusDetails) &&
              offsetof(MPIX_Status_details, cancelled) == offsetof(StatusDetails, cancelled));

int count_peers(MPI_Comm comm) {
  int is_inter = 0;
  int peers = 0;
  api::Comm_test_inter(comm, is_inter);
  is_inter != 0 ? api::Comm_remote_size(comm, peers) : api::Comm_size(comm, peers);
  return peers;
}

int count_neighbours(MPI_Comm comm, int partners) {
  int topology = MPI_UNDEFINED;
  api::Topo_test(comm, topology);
  if (topology == MPI_CART) {
    int dimensions = 0;
    api::Cartdim_get(comm, dimensions);
    return 2 * dimensions;
  }
  if (topology == MPI_GRAPH) {
    int rank = 0;
    int degree = 0;
    api::Comm_rank(comm, rank);
    api::Graph_neighbors_count(comm, rank, degree);
    return degree;
  }
  int indegree = 0;
  int outdegree = 0;
  int is_weighted = 0;
  api::Dist_graph_neighbors_count(comm, indegree, outdegree, is_weighted);
  return partners == MPIX_INDEGREE ? indegree : outdegree;
}

}  // namespace

int api::Count_partners(MPI_Comm comm, int partners) {
  try {
    return partners == MPIX_PEERS ? count_peers(comm) : count_neighbours(comm, partners);
  } catch (const std::exception&) {
    return 0;  // the call that takes the array says what is wrong with the communicator
  }
}

}  // namespace ringrun::detail::mpi

int ringrun_MPIX_Raise(const char* function, MPI_Comm comm, int code, const char* details) {
  using namespace ringrun::detail::mpi;
  return guard(function, comm, [&] { fail(code, details); });
}
