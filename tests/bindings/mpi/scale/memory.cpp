// What a host's ranks hold after every kind of traffic.
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <vector>

#include "cases.hpp"

namespace {

// The pages of the host's segment, whoever has touched them. It is the only file without a name.
long segment_kib() {
  long most_kib = 0;
  for (int fd = 3; fd < 1024; ++fd) {
    struct stat file {};
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 0)
      most_kib = std::max<long>(most_kib, file.st_blocks / 2);
  }
  return most_kib;
}

long status_kib(const std::string& field) {
  std::ifstream status("/proc/self/status");
  long kib = 0;
  for (std::string word; status >> word && word != field;) {
  }
  status >> kib;
  return kib;
}

void report(const char* stage) {
  MPI_Barrier(world);
  if (rank == 0) {
    std::printf("%s shared_kib_per_rank=%ld page_tables_kib=%ld private_kib=%ld\n", stage,
                segment_kib() / size, status_kib("VmPTE:"), status_kib("RssAnon:"));
  }
  MPI_Barrier(world);
}

void swap_with(int distance, std::vector<char>& data) {
  MPI_Sendrecv_replace(data.data(), static_cast<int>(data.size()), MPI_CHAR,
                       (rank + distance) % size, 0, (rank + size - distance) % size, 0, world,
                       MPI_STATUS_IGNORE);
}

// Each rank sends its neighbours far more than an inbox holds, and they take it only afterwards.
void flood_neighbours() {
  constexpr int kMessages = 32;
  std::vector<char> data(32 << 10);
  std::array<MPI_Request, kMessages> sends{};
  for (int index = 0; index < kMessages; ++index) {
    MPI_Isend(data.data(), static_cast<int>(data.size()), MPI_CHAR, (rank + 1 + index % 4) % size,
              0, world, &sends[index]);
  }
  MPI_Waitall(kMessages, sends.data(), MPI_STATUSES_IGNORE);
  for (int index = 0; index < kMessages; ++index) {
    MPI_Recv(data.data(), static_cast<int>(data.size()), MPI_CHAR, MPI_ANY_SOURCE, 0, world,
             MPI_STATUS_IGNORE);
  }
}

// The argument is the bytes that a rank sends in the longest all-to-all.
const Case memory_after_traffic("memory", [](const std::string& argument) {
  report("start");
  for (const int block_bytes : {8, 1024, std::stoi(argument) / size}) all_to_all(block_bytes);
  std::vector<char> data(16 << 10);
  for (int distance = 1; distance < size; ++distance) swap_with(distance, data);
  flood_neighbours();
  report("links");

  std::vector<int> values(1 << 17);
  for (int copy = 0; copy < 20; ++copy) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(world, &comm);
    for (const int count : {1, 200, copy % 5 == 0 ? int(values.size()) : 4096}) {
      MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm);
      MPI_Bcast(values.data(), count, MPI_INT, copy % size, comm);
    }
    all_to_all(8, comm);
  }
  report("communicators");
});

}  // namespace
