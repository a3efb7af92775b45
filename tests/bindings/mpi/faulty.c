/* faulty FAULT: after one good all-reduce, rank 1 commits the fault. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static const char* fault = "";
static int rank = 0;
static int barriers = 0;

static int commits(const char* name) { return rank == 1 && strcmp(fault, name) == 0; }

/* Stands in for a profiler. */
int MPI_Barrier(MPI_Comm comm) {
  ++barriers;
  return PMPI_Barrier(comm);
}

static void use_a_window(void) {
  MPI_Win window;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  const int code = MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Error_string(code, text, &length);
  printf("%d %s\n", code == MPI_ERR_UNSUPPORTED_OPERATION, text);
}

int main(int argc, char** argv) {
  double in[16] = {0};
  double out[16] = {0};
  fault = argc > 1 ? argv[1] : "";
  if (strcmp(fault, "early") == 0) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(in, out, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

  if (commits("exit")) return 0;
  if (commits("kill")) raise(SIGKILL);
  if (commits("abort")) MPI_Abort(MPI_COMM_WORLD, 42);
  if (commits("destination")) MPI_Send(in, 1, MPI_DOUBLE, 9, 0, MPI_COMM_WORLD);
  if (commits("handled_window")) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (commits("window") || commits("handled_window")) use_a_window();
  if (commits("collective")) MPI_Barrier(MPI_COMM_WORLD);

  MPI_Allreduce(in, out, commits("count") ? 0 : 2, commits("type") ? MPI_INT64_T : MPI_DOUBLE,
                commits("op") ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
  MPI_Bcast(in, 2, MPI_DOUBLE, commits("root") ? 1 : 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return barriers == 1 ? 0 : 1;
}
