// steady_traffic FILE: two ranks move data in every way that RDMA has, and check all of it, until
// FILE exists. Rank 0 prints a line for each round.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <vector>

namespace {

constexpr int kCount = 16'000;
constexpr MPI_Aint kBytes = kCount * sizeof(long);
constexpr int kCounterIndex = kCount;

int rank = 0;
long round_number = 0;

long value_of(int owner, int index) { return (round_number * 2 + owner) * kCount + index; }

void fill(long* data) {
  for (int index = 0; index < kCount; ++index) data[index] = value_of(rank, index);
}

template <typename Expected>
void check(const char* what, const long* data, int count, Expected expected) {
  for (int index = 0; index < count; ++index) {
    if (data[index] == expected(index)) continue;
    std::fprintf(stderr, "round %ld, %s: element %d is %ld and not %ld\n", round_number, what,
                 index, data[index], expected(index));
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

void exchange(const char* what, long* out, long* in) {
  fill(out);
  MPI_Sendrecv(out, kCount, MPI_LONG, 1 - rank, 0, in, kCount, MPI_LONG, 1 - rank, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  check(what, in, kCount, [](int index) { return value_of(1 - rank, index); });
}

// An update that was repeated or lost would show in the counter for good.
void use_window(MPI_Win window, long* out, long* in) {
  const long one = 1;
  long count = 0;
  fill(out);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window);
  MPI_Put(out, kCount, MPI_LONG, 1 - rank, 0, kCount, MPI_LONG, window);
  MPI_Win_flush(1 - rank, window);
  MPI_Get(in, kCount, MPI_LONG, 1 - rank, 0, kCount, MPI_LONG, window);
  MPI_Fetch_and_op(&one, &count, MPI_LONG, 1 - rank, kCounterIndex, MPI_SUM, window);
  MPI_Win_unlock(1 - rank, window);
  check("put and get", in, kCount, [](int index) { return value_of(rank, index); });
  check("fetch and add", &count, 1, [](int) { return round_number; });
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::vector<long> out(kCount);
  std::vector<long> in(kCount);
  long* pinned = nullptr;
  MPI_Alloc_mem(2 * kBytes, MPI_INFO_NULL, &pinned);
  long* exposed = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(kBytes + sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed,
                   &window);
  exposed[kCounterIndex] = 0;

  for (int is_over = 0; is_over == 0; ++round_number) {
    fill(out.data());
    MPI_Allreduce(out.data(), in.data(), kCount, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    check("all-reduce", in.data(), kCount,
          [](int index) { return value_of(0, index) + value_of(1, index); });
    exchange("direct", pinned, pinned + kCount);
    exchange("in pieces", pinned, in.data());
    round_number % 2 == 0 ? use_window(window, out.data(), in.data())
                          : use_window(window, pinned, pinned + kCount);
    if (rank == 0) {
      std::printf("round %ld\n", round_number);
      std::fflush(stdout);
      is_over = ::access(arguments[1], F_OK) == 0 ? 1 : 0;
    }
    MPI_Bcast(&is_over, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  MPI_Win_free(&window);
  MPI_Free_mem(pinned);
  MPI_Finalize();
}
