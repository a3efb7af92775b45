/* harmless CASE: odd and even ranks give a collective different types, three times over. It exits
 * with 0 if every result is right. It needs four ranks. */
#include <mpi.h>
#include <string.h>

static int rank = 0;

static MPI_Datatype either(MPI_Datatype odd, MPI_Datatype even) { return rank % 2 ? odd : even; }

static int gives_the_right_result(const char* name) {
  const MPI_Comm world = MPI_COMM_WORLD;
  int values[2] = {rank - 7, rank};
  if (strcmp(name, "sum") == 0) {
    MPI_Allreduce(MPI_IN_PLACE, values, 2, either(MPI_UNSIGNED, MPI_INT), MPI_SUM, world);
    return values[0] == -22 && values[1] == 6;
  }
  if (strcmp(name, "product") == 0) {
    const short factor = (short)(2 * rank - 1);
    short product = 0;
    MPI_Reduce(&factor, &product, 1, either(MPI_UNSIGNED_SHORT, MPI_SHORT), MPI_PROD, 0, world);
    return rank != 0 || product == -15;
  }
  if (strcmp(name, "alias") == 0) {
    long least = rank - 7;
    MPI_Allreduce(MPI_IN_PLACE, &least, 1, either(MPI_INT64_T, MPI_LONG), MPI_MIN, world);
    return least == -7;
  }
  if (strcmp(name, "pair") == 0) {
    MPI_Allreduce(MPI_IN_PLACE, values, 1, either(MPI_2INTEGER, MPI_2INT), MPI_MAXLOC, world);
    return values[0] == -4 && values[1] == 3;
  }
  if (strcmp(name, "empty") == 0) {
    MPI_Allreduce(MPI_IN_PLACE, values, 0, either(MPI_DOUBLE, MPI_INT), MPI_SUM, world);
    return values[0] == rank - 7;
  }
  if (strcmp(name, "broadcast") == 0) {
    MPI_Bcast(values, 2, either(MPI_UNSIGNED, MPI_INT), 0, world);
    return values[0] == -7 && values[1] == 0;
  }
  MPI_Bcast(values, 0, either(MPI_DOUBLE, MPI_INT), 0, world);
  MPI_Bcast(values, rank % 2 ? 1 : 2, either(MPI_2INT, MPI_INT), 0, world);
  MPI_Bcast(values, rank % 2 ? (int)sizeof values : 2, either(MPI_PACKED, MPI_INT), 0, world);
  return values[0] == -7 && values[1] == 0;
}

int main(int argc, char** argv) {
  int wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int time = 0; time < 3; ++time) wrong += !gives_the_right_result(argv[1]);
  MPI_Finalize();
  return wrong;
}
