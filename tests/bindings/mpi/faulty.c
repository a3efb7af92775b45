/* faulty FAULT: after one good all-reduce, rank 1 commits the fault. */
#include <mpi.h>
#include <signal.h>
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

/* Reductions that all ranks make for these faults only. */
static void reduce_other_types(void) {
  double in[8] = {0};
  double out[8] = {0};
  if (strcmp(fault, "sign") == 0)
    MPI_Allreduce(in, out, 1, rank == 1 ? MPI_UNSIGNED : MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  if (strcmp(fault, "location") == 0)
    MPI_Allreduce(in, out, 1, MPI_2INT, rank == 1 ? MPI_MINLOC : MPI_MAXLOC, MPI_COMM_WORLD);
  if (strcmp(fault, "complex") == 0)
    MPI_Allreduce(in, out, rank == 1 ? 3 : 2, MPI_C_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD);
}

/* Rank 1 waits for what no rank will do. */
static void wait_in_vain(void) {
  int value = 0;
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  if (strcmp(fault, "wait") == 0) MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  if (commits("recv")) MPI_Recv(&value, 1, MPI_INT, 2, 5, MPI_COMM_WORLD, &status);
  if (commits("waitall")) {
    MPI_Irecv(&value, 1, MPI_INT, 2, 5, MPI_COMM_WORLD, &request);
    MPI_Waitall(1, &request, &status);
  }
  if (commits("wait")) {
    MPI_Ibarrier(copy, &request);
    MPI_Wait(&request, &status);
  }
}

int main(int argc, char** argv) {
  double in[16] = {0};
  double out[16] = {0};
  MPI_Comm part = MPI_COMM_NULL;
  fault = argc > 1 ? argv[1] : "";
  if (strcmp(fault, "early") == 0) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(in, out, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

  if (commits("exit")) return 0;
  if (commits("kill")) raise(SIGKILL);
  if (commits("abort")) MPI_Abort(MPI_COMM_WORLD, 42);
  if (commits("destination")) MPI_Send(in, 1, MPI_DOUBLE, 9, 0, MPI_COMM_WORLD);
  if (commits("collective")) MPI_Barrier(MPI_COMM_WORLD);
  if (commits("split")) MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &part);
  if (commits("finalize")) return MPI_Finalize();
  reduce_other_types();
  wait_in_vain();

  MPI_Allreduce(in, out, commits("count") ? 0 : 2, commits("type") ? MPI_LONG : MPI_DOUBLE,
                commits("op") ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
  MPI_Bcast(in, commits("longer") ? 3 : 2, MPI_DOUBLE, commits("root") ? 1 : 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return barriers == 1 ? 0 : 1;
}
