/* Calls for a trace to show.
 *
 * usage: traced_rank SUMS [hang]
 *
 * The ranks do SUMS all-reduces, and rank 0 then sends rank 1 a message, for which that polls.
 * With "hang", rank 1 then awaits a message that never comes, while rank 0 stays outside MPI.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  int values[3] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int left = atoi(argv[1]); left > 0; --left)
    MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0 && size > 1) {
    usleep(20000);
    MPI_Send(values, 3, MPI_INT, 1, 5, MPI_COMM_WORLD);
  } else if (rank == 1) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(values, 3, MPI_INT, 0, 5, MPI_COMM_WORLD, &request);
    for (int is_done = 0; !is_done;) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
  }
  if (argc > 2) {
    printf("hangs %d %d\n", rank, (int)getpid());
    fflush(stdout);
    if (rank == 0) sleep(300);
    if (rank == 1) MPI_Recv(values, 1, MPI_INT, 0, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
