/* An ordinary MPI program, for MPICH's own compiler. With "abort" or "leave" the last rank does
 * that at once. With "stay" all ranks wait for ever after their work. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  const char* action = argc > 1 ? argv[1] : "";
  int rank = 0;
  int size = 0;
  int sum = 0;
  int neighbours = 0;
  MPI_Comm host;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == size - 1 && strcmp(action, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
  if (rank == size - 1 && strcmp(action, "leave") == 0) return 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &neighbours);
  printf("rank %d of %d: sum %d, %d on this host\n", rank, size, sum, neighbours);
  fflush(stdout);
  if (strcmp(action, "stay") == 0) MPI_Recv(&sum, 1, MPI_INT, 0, 0, host, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
