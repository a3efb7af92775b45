// What the tests of communicators share.
#pragma once

#include "../expect.hpp"

// Ranks that disagree on which communicator this is get another `mark` back, or wait for ever.
inline void expect_works(MPI_Comm comm, int mark) {
  int own = 0;
  int peers = 0;
  int is_inter = 0;
  MPI_Comm_rank(comm, &own);
  MPI_Comm_test_inter(comm, &is_inter);
  (is_inter != 0 ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
  for (int peer = 0; peer < peers; ++peer) MPI_Send(&mark, 1, MPI_INT, peer, own, comm);
  int received = 0;
  for (int peer = 0; peer < peers; ++peer) {
    MPI_Recv(&received, 1, MPI_INT, peer, peer, comm, MPI_STATUS_IGNORE);
    EXPECT(received == mark);
  }
  MPI_Allreduce(&mark, &received, 1, MPI_INT, MPI_SUM, comm);
  EXPECT(received == mark * peers);
}

void check_topologies();
