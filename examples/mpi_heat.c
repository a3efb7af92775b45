/* A plain MPI program: heat spreads along a rod, of which each rank holds a stretch.
 *
 *   ringcc examples/mpi_heat.c -o heat && ringrun -np 4 ./heat
 */
#include <mpi.h>
#include <stdio.h>

enum { kCells = 240, kSteps = 500 };

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (size > kCells) {
    fprintf(stderr, "The rod has only %d cells, so use at most that many ranks.\n", kCells);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
  const int first = kCells * rank / size;
  const int cells = kCells * (rank + 1) / size - first;

  /* Places 0 and cells + 1 mirror the neighbors' edges. The middle of the rod starts hot. */
  double heat[kCells + 2] = {0};
  if (first <= kCells / 2 && kCells / 2 < first + cells) heat[kCells / 2 - first + 1] = 1000;

  for (int step = 0; step < kSteps; ++step) {
    MPI_Sendrecv(&heat[1], 1, MPI_DOUBLE, left, 0, &heat[cells + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&heat[cells], 1, MPI_DOUBLE, right, 0, &heat[0], 1, MPI_DOUBLE, left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    double before = heat[0];
    for (int cell = 1; cell <= cells; ++cell) {
      const double own = heat[cell];
      heat[cell] += 0.25 * (before - 2 * own + heat[cell + 1]);
      before = own;
    }
  }

  struct {
    double heat;
    int cell;
  } hottest = {-1, 0};
  for (int cell = 1; cell <= cells; ++cell) {
    if (heat[cell] > hottest.heat) {
      hottest.heat = heat[cell];
      hottest.cell = first + cell - 1;
    }
  }
  MPI_Allreduce(MPI_IN_PLACE, &hottest, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("After %d steps, cell %d is hottest at %.6f\n", kSteps, hottest.cell, hottest.heat);
  }
  return MPI_Finalize();
}
