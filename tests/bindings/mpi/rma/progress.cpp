// Targets that make no call.
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <numeric>
#include <string>

#include "tests/bindings/mpi/rma/cases.hpp"

namespace {

constexpr int kLongInts = 100'000;

// Writes all but the first int of rank 0's part, in this rank's turn, and reads them back.
void write_and_read_back(const IntWindow& window) {
  std::vector<int> written(kLongInts), found(kLongInts);
  std::iota(written.begin(), written.end(), rank);
  MPI_Put(written.data(), kLongInts, MPI_INT, 0, window.at(0, 1), kLongInts, MPI_INT, window);
  MPI_Win_flush(0, window);
  MPI_Get(found.data(), kLongInts, MPI_INT, 0, window.at(0, 1), kLongInts, MPI_INT, window);
  MPI_Win_flush(0, window);
  EXPECT(found == written);
}

bool is_stopped(int process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), line);
  return line.find(") T ") != std::string::npos;
}

}  // namespace

void check_computing_target() {
  for (const Flavor flavor : all_flavors()) {
    const IntWindow window(flavor, 1 + kLongInts);
    if (rank == 0) {
      while (__atomic_load_n(window.ints(), __ATOMIC_ACQUIRE) != size - 1) ::usleep(200);
    } else {
      const int one = 1;
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
      write_and_read_back(window);
      MPI_Accumulate(&one, 1, MPI_INT, 0, window.at(0, 0), 1, MPI_INT, MPI_SUM, window);
      MPI_Win_unlock(0, window);
    }
  }
}

// For two ranks of one machine. Only loads and stores or a device can serve a stopped process.
void check_stopped_target() {
  const IntWindow window(Flavor::allocate, 1 + kLongInts);
  int process = ::getpid();
  MPI_Bcast(&process, 1, MPI_INT, 0, world);
  if (rank == 0) {
    std::raise(SIGSTOP);
    window.settle();
    EXPECT(window.ints()[kLongInts] == kLongInts);
    return;
  }
  while (!is_stopped(process)) ::usleep(1000);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window);
  write_and_read_back(window);
  MPI_Win_unlock(0, window);
  ::kill(process, SIGCONT);
  window.settle();
}
