// The first attempt publishes a name, spawns a world that sleeps, and is killed. The second must
// find no such name, and be able to publish it.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Comm other = MPI_COMM_NULL;
  char port[MPI_MAX_PORT_NAME];
  const char* count = getenv("RINGRUN_RESTART_COUNT");
  if (count == NULL) return 70;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&other);
  if (other != MPI_COMM_NULL) {
    printf("child of attempt %s in world %s\n", count, getenv("RINGRUN_WORLD"));
    MPI_Barrier(other);
    if (*count == '0') sleep(100);
    return MPI_Finalize();
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  if (MPI_Lookup_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS) return 71;
  if (MPI_Publish_name("service", MPI_INFO_NULL, count) != MPI_SUCCESS) return 72;
  if (MPI_Lookup_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS || *port != *count) return 73;
  MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other,
                 MPI_ERRCODES_IGNORE);
  MPI_Barrier(other);
  if (*count == '0') raise(SIGKILL);
  return MPI_Finalize();
}
