/* Estimates pi, and goes on with fewer ranks whenever one is lost. The last rank dies in round 3.
 *
 *   ringcc examples/mpi_survivors.c -o survivors
 *   ringrun -np 4 --on-failure continue ./survivors
 */
#include <mpi-ext.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

enum { kRounds = 8, kStripsPerRound = 1000 };

/* A rank's strips follow from the communicator, so the survivors share those of a lost rank. */
static double own_area(MPI_Comm comm, int round) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  double area = 0;
  for (int strip = rank; strip < kStripsPerRound; strip += size) {
    const double x = (round * kStripsPerRound + strip + 0.5) / (kRounds * kStripsPerRound);
    area += 4 / (1 + x * x) / (kRounds * kStripsPerRound);
  }
  return area;
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPIX_Comm_shrink(MPI_COMM_WORLD, &comm); /* a duplicate that cannot fail */

  double pi = 0;
  for (int round = 0; round < kRounds;) {
    if (round == 3 && rank == size - 1) raise(SIGKILL);
    double area = own_area(comm, round);
    int is_good = MPI_Allreduce(MPI_IN_PLACE, &area, 1, MPI_DOUBLE, MPI_SUM, comm) == MPI_SUCCESS;
    /* The sum may have reached some ranks only, so all decide together whether it counts. */
    if (MPIX_Comm_agree(comm, &is_good) == MPI_SUCCESS && is_good) {
      pi += area;
      ++round;
    } else {
      MPI_Comm survivors = MPI_COMM_NULL;
      MPIX_Comm_shrink(comm, &survivors);
      MPI_Comm_free(&comm);
      comm = survivors;
    }
  }

  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  if (rank == 0) printf("%d ranks found that pi is %.6f\n", size, pi);
  MPI_Comm_free(&comm);
  MPI_Finalize();
  return 0;
}
