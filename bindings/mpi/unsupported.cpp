// Functions that benchmark suites name without needing them. They link, and raise an error.
#include <fmt/format.h>

#include "bindings/mpi/entry.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` brings its own.
#define UNSUPPORTED(name, comm, feature, parameters) \
  RINGRUN_MPI(name) parameters { return refuse(__func__, comm, feature); }
// NOLINTEND(bugprone-macro-parentheses)
#define ONE_SIDED(name, parameters) UNSUPPORTED(name, MPI_COMM_NULL, kOneSided, parameters)
#define NEIGHBOR_COLLECTIVE(blocking, immediate, ...)                             \
  UNSUPPORTED(blocking, comm, kNeighborCollectives, (__VA_ARGS__, MPI_Comm comm)) \
  UNSUPPORTED(immediate, comm, kNeighborCollectives, (__VA_ARGS__, MPI_Comm comm, MPI_Request*))

namespace ringrun::detail::mpi {
namespace {

constexpr const char* kOneSided = "one-sided communication";
constexpr const char* kGraphs = "graph topologies";
constexpr const char* kNeighborCollectives = "neighborhood collectives";

int refuse(const char* function, MPI_Comm comm, const char* feature) {
  return raise_error(function, comm,
                     MpiError(MPI_ERR_UNSUPPORTED_OPERATION,
                              fmt::format("ringrun's subset of MPI has no {}", feature)));
}

}  // namespace

UNSUPPORTED(Win_allocate, comm, kOneSided,
            (MPI_Aint, int, MPI_Info, MPI_Comm comm, void*, MPI_Win*))
UNSUPPORTED(Win_create, comm, kOneSided, (void*, MPI_Aint, int, MPI_Info, MPI_Comm comm, MPI_Win*))
UNSUPPORTED(Win_create_dynamic, comm, kOneSided, (MPI_Info, MPI_Comm comm, MPI_Win*))
ONE_SIDED(Win_attach, (MPI_Win, void*, MPI_Aint))
ONE_SIDED(Win_complete, (MPI_Win))
ONE_SIDED(Win_fence, (int, MPI_Win))
ONE_SIDED(Win_flush, (int, MPI_Win))
ONE_SIDED(Win_flush_local, (int, MPI_Win))
ONE_SIDED(Win_free, (MPI_Win*))
ONE_SIDED(Win_lock, (int, int, int, MPI_Win))
ONE_SIDED(Win_lock_all, (int, MPI_Win))
ONE_SIDED(Win_post, (MPI_Group, int, MPI_Win))
ONE_SIDED(Win_start, (MPI_Group, int, MPI_Win))
ONE_SIDED(Win_unlock, (int, MPI_Win))
ONE_SIDED(Win_unlock_all, (MPI_Win))
ONE_SIDED(Win_wait, (MPI_Win))
ONE_SIDED(Get, (void*, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, MPI_Win))
ONE_SIDED(Put, (const void*, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, MPI_Win))
ONE_SIDED(Accumulate,
          (const void*, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, MPI_Op, MPI_Win))
ONE_SIDED(Get_accumulate, (const void*, int, MPI_Datatype, void*, int, MPI_Datatype, int, MPI_Aint,
                           int, MPI_Datatype, MPI_Op, MPI_Win))
ONE_SIDED(Fetch_and_op, (const void*, void*, MPI_Datatype, int, MPI_Aint, MPI_Op, MPI_Win))
ONE_SIDED(Compare_and_swap, (const void*, const void*, void*, MPI_Datatype, int, MPI_Aint, MPI_Win))

UNSUPPORTED(Dist_graph_create_adjacent, comm, kGraphs,
            (MPI_Comm comm, int, const int*, const int*, int, const int*, const int*, MPI_Info, int,
             MPI_Comm*))
UNSUPPORTED(Dist_graph_neighbors, comm, kGraphs, (MPI_Comm comm, int, int*, int*, int, int*, int*))

NEIGHBOR_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, const void*, int, MPI_Datatype, void*,
                    int, MPI_Datatype)
NEIGHBOR_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, const void*, int, MPI_Datatype,
                    void*, const int*, const int*, MPI_Datatype)
NEIGHBOR_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, const void*, int, MPI_Datatype, void*,
                    int, MPI_Datatype)
NEIGHBOR_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, const void*, const int*, const int*,
                    MPI_Datatype, void*, const int*, const int*, MPI_Datatype)
NEIGHBOR_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, const void*, const int*,
                    const MPI_Aint*, const MPI_Datatype*, void*, const int*, const MPI_Aint*,
                    const MPI_Datatype*)

}  // namespace ringrun::detail::mpi
