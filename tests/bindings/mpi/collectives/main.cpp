// mpi_collectives CASE: checks collectives on two ranks or more.
#include <sys/resource.h>

#include <string_view>

#include "fixtures.hpp"

MPI_Comm make_intercomm() {
  const int low_ranks = (size + 2) / 3;
  const bool is_low = rank < low_ranks;
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_split(world, is_low ? 0 : 1, is_low ? rank : -rank, &group);
  MPI_Intercomm_create(group, 0, world, is_low ? size - 1 : 0, 0, &both);
  MPI_Comm_free(&group);
  return both;
}

namespace {

// A block of this many is packed in several pieces.
constexpr int kLongCount = 70'001;

void check_every_kind(int count) {
  MPI_Comm both = make_intercomm();
  check_results(world, count);
  check_results(both, count);
  check_neighborhoods(count);
  MPI_Comm_free(&both);
}

long peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

void check_memory() {
  constexpr int kCount = 12 << 20;
  Ints data(kCount, true);
  data.fill(0, kCount, rank);
  const long before_bytes = peak_memory_bytes();
  MPI_Bcast(data.data(), kCount, data.type(), 0, world);
  MPI_Allreduce(MPI_IN_PLACE, data.data(), kCount, data.type(), MPI_SUM, world);
  EXPECT(data.holds(0, kCount, 0, size));
  EXPECT(peak_memory_bytes() - before_bytes < kCount * long{sizeof(int)} / 3);
}

// Rank 3 differs from the others in the last of several all-to-alls.
void exchange_with_an_odd_one(std::string_view oddity) {
  std::vector<int> sent(2 * size);
  std::vector<int> received(2 * size);
  for (int call = 0; call < 7; ++call) {
    const bool is_odd = rank == 3 && call == 6;
    for (int peer = 0; peer < size; ++peer) sent[peer] = (call * size + rank) * size + peer;
    if (is_odd && oddity == "odd_call") MPI_Barrier(world);
    const int count = is_odd && oddity == "odd_count" ? 2 : 1;
    MPI_Alltoall(sent.data(), count, MPI_INT, received.data(), count, MPI_INT, world);
    for (int peer = 0; peer < size; ++peer)
      EXPECT(received[peer] == (call * size + peer) * size + rank);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  const std::string_view name = argv[1];
  if (name == "short") {
    for (const Form each : {Form::blocking, Form::nonblocking, Form::persistent}) {
      form = each;
      for (const int count : {0, 1, 100}) check_every_kind(count);
    }
    check_ordering();
  } else if (name == "long") {
    form = Form::persistent;
    check_every_kind(kLongCount);
  } else if (name == "long_in_one_group") {
    check_results(world, kLongCount);
  } else if (name.starts_with("odd_")) {
    exchange_with_an_odd_one(name);
  } else {
    check_memory();
  }
  MPI_Finalize();
  if (rank == 0) std::puts("passed");
}
