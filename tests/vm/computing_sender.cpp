// computing_sender GO STOP: rank 0 sends a number once the file GO exists, and then makes no call
// until STOP does.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>

namespace {

void await_file(const char* path) {
  while (::access(path, F_OK) != 0) ::usleep(20'000);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  MPI_Init(&count, &arguments);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  int number = rank == 0 ? 42 : 0;
  if (rank == 0) {
    std::puts("ready");
    std::fflush(stdout);
    await_file(arguments[1]);
    MPI_Send(&number, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    await_file(arguments[2]);
  } else {
    MPI_Recv(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::printf("received %d\n", number);
    std::fflush(stdout);
  }
  MPI_Finalize();
}
