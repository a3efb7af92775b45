// Rank 0 waits in a barrier that the others never enter.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) sleep(100);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
