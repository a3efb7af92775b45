/* Steps of work, an exchange with the neighbors, and a sum after every other. Rank 2 is slow.
 *
 *   ringcc examples/mpi_straggler.c -o straggler && ringrun -np 6 --trace trace.json ./straggler
 */
#include <mpi.h>
#include <time.h>

enum { kSteps = 300, kSlowRank = 2, kWorkMs = 20, kSlowWorkMs = 28 };

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
  const struct timespec work = {0, 1000000L * (rank == kSlowRank ? kSlowWorkMs : kWorkMs)};

  double own = rank;
  double edges[2] = {0};
  for (int step = 0; step < kSteps; ++step) {
    nanosleep(&work, NULL);
    MPI_Request requests[4];
    MPI_Irecv(&edges[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&edges[1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&own, 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&own, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    own = (edges[0] + own + edges[1]) / 3;
    double total = 0;
    if (step % 2 == 1) MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
