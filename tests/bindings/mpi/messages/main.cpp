// mpi_messages GROUP LEVEL FOLDER: runs a group of cases. LEVEL is "single" or "multiple".
#include <fcntl.h>
#include <unistd.h>

#include "cases.hpp"

namespace {

struct Entry {
  std::string_view group;
  void (*run)();
};

std::vector<Entry>& all_cases() {
  static std::vector<Entry> cases;
  return cases;
}

}  // namespace

Case::Case(std::string_view group, void (*run)()) { all_cases().push_back({group, run}); }

void signal_peer(const std::string& name) { close(creat((folder + "/" + name).c_str(), 0600)); }

void await_signal(const std::string& name) {
  const std::string path = folder + "/" + name;
  for (int tick = 0; tick < 6000 && access(path.c_str(), F_OK) != 0; ++tick) usleep(5000);
  EXPECT(unlink(path.c_str()) == 0);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  int level = argv[2] == std::string_view("multiple") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  folder = argv[3];
  MPI_Init_thread(&argc, &argv, level, &level);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  int cases = 0;
  for (const auto& [group, run] : all_cases()) {
    if (group != argv[1]) continue;
    if (cases++ > 0) MPI_Barrier(world);
    run();
  }
  EXPECT(cases > 0 && size == 2);
  MPI_Finalize();
  if (rank == 0) std::puts("passed");
}
