// Ranks die at any instruction of a run of random calls, and the survivors check every result.
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <random>
#include <span>

#include "tests/bindings/mpi/recovery/cases.hpp"

namespace {

constexpr int kMostCount = 100'000;
constexpr int kPoison = -1'000'000'007;

void die_after(long microseconds) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  timer_t timer{};
  const itimerspec once{{}, {microseconds / 1'000'000, microseconds % 1'000'000 * 1000 + 1}};
  EXPECT(::timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  EXPECT(::timer_settime(timer, 0, &once, nullptr) == 0);
}

// Half of the calls use memory that the other ranks of the host can map.
class Buffers {
 public:
  Buffers() : private_(2 * kMostCount) {
    MPI_Alloc_mem(2 * kMostCount * sizeof(int), MPI_INFO_NULL, &shared_);
  }
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  ~Buffers() { MPI_Free_mem(shared_); }

  std::span<int> both(bool is_shared) {
    return {is_shared ? shared_ : private_.data(), 2 * kMostCount};
  }

 private:
  std::vector<int> private_;
  int* shared_ = nullptr;
};

// Returns false after an error. All ranks draw the same numbers.
bool make_random_call(MPI_Comm comm, std::mt19937& random, Buffers& buffers) {
  constexpr int kCounts[] = {1, 5, 40, 300, 1000, 6000, 20'000, kMostCount};
  const int own = rank_in(comm);
  const int ranks = size_of(comm);
  const int kind = int(random() % 7);
  const int root = int(random() % ranks);
  const int salt = int(random() % 1000);
  const int block = std::max(kCounts[random() % std::size(kCounts)] / ranks, 1);
  const int count = block * ranks;
  int* const in = buffers.both(random() % 2 == 0).data();
  int* const out = in + kMostCount;
  const auto value = [salt](int of_rank, int index) { return (of_rank + 1) * (salt + index); };
  const auto holds = [&](auto expected) {
    for (int index = 0; index < count; ++index) EXPECT(out[index] == expected(index));
  };
  const auto sum = [&](int index) { return ranks * (ranks + 1) / 2 * (salt + index); };
  for (int index = 0; index < count; ++index) in[index] = value(own, index);

  int code = MPI_SUCCESS;
  const auto succeeds = [&code](int result) { return (code = result) == MPI_SUCCESS; };
  MPI_Request request = MPI_REQUEST_NULL;
  const int previous = (own + ranks - 1) % ranks;
  if (kind == 0) {
    if (succeeds(MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm))) holds(sum);
  } else if (kind == 1) {
    EXPECT(MPI_Iallreduce(in, out, count, MPI_INT, MPI_SUM, comm, &request) == MPI_SUCCESS);
    if (succeeds(MPI_Wait(&request, MPI_STATUS_IGNORE))) holds(sum);
  } else if (kind == 2) {
    if (succeeds(MPI_Reduce(in, out, count, MPI_INT, MPI_SUM, root, comm)) && own == root)
      holds(sum);
  } else if (kind == 3) {
    if (own == root) std::copy_n(in, count, out);
    if (succeeds(MPI_Bcast(out, count, MPI_INT, root, comm)))
      holds([&](int index) { return value(root, index); });
  } else if (kind == 4) {
    if (succeeds(MPI_Alltoall(in, block, MPI_INT, out, block, MPI_INT, comm)))
      holds([&](int index) { return value(index / block, own * block + index % block); });
  } else if (kind == 5) {
    if (succeeds(MPI_Sendrecv(in, count, MPI_INT, (own + 1) % ranks, 0, out, count, MPI_INT,
                              previous, 0, comm, MPI_STATUS_IGNORE)))
      holds([&](int index) { return value(previous, index); });
  } else if (MPI_Comm copy = MPI_COMM_NULL; succeeds(MPI_Comm_dup(comm, &copy))) {
    EXPECT(MPI_Comm_free(&copy) == MPI_SUCCESS);
  }
  if (code == MPI_SUCCESS) return true;
  EXPECT(class_of(code) == MPIX_ERR_PROC_FAILED || class_of(code) == MPIX_ERR_REVOKED);
  return false;
}

}  // namespace

// Without `kills_victims`, it says when it is under way, and waits for others to kill them.
void weather_storm(unsigned seed, const std::vector<int>& victims, bool kills_victims) {
  constexpr int kLastCalls = 20;
  const bool is_victim = std::ranges::count(victims, rank) > 0;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm unharmed = MPI_COMM_NULL;
  MPI_Comm_dup(world, &comm);
  MPI_Comm_split(world, is_victim ? MPI_UNDEFINED : 0, rank, &unharmed);
  meet();
  std::mt19937 random(seed);
  // With an odd seed they die close together, and so the later ones during recovery.
  const long first_microseconds = long(random() % 30'000);
  const long spread_microseconds = seed % 2 == 1 ? 4000 : 40'000;
  if (is_victim && kills_victims)
    die_after(first_microseconds + long(std::mt19937(seed + rank)() % spread_microseconds));
  if (!kills_victims) {
    std::printf("under way\n");
    std::fflush(stdout);
  }

  Buffers buffers;
  Buffers other_buffers;
  for (unsigned epoch = 1; size_of(comm) > size - std::ssize(victims); ++epoch) {
    random.seed(seed * 1000 + epoch);
    while (make_random_call(comm, random, buffers)) {
      if (!kills_victims) ::usleep(2000);
    }
    // A peer that still read them would get a wrong result, and one that wrote would show below.
    for (const bool is_shared : {false, true}) std::ranges::fill(buffers.both(is_shared), kPoison);
    EXPECT(MPIX_Comm_revoke(comm) == MPI_SUCCESS);
    random.seed(seed + epoch);
    for (int call = 0; call < 4 && !is_victim; ++call)
      EXPECT(make_random_call(unharmed, random, other_buffers));
    MPI_Comm survivors = MPI_COMM_NULL;
    EXPECT(MPIX_Comm_shrink(comm, &survivors) == MPI_SUCCESS);
    EXPECT(size_of(survivors) < size_of(comm));
    EXPECT(MPI_Comm_free(&comm) == MPI_SUCCESS);
    comm = survivors;
    for (const bool is_shared : {false, true})
      EXPECT(std::ranges::count(buffers.both(is_shared), kPoison) == 2 * kMostCount);
  }
  EXPECT(rank_in(comm) == rank_in(unharmed));
  random.seed(seed);
  for (int call = 0; call < kLastCalls; ++call) EXPECT(make_random_call(comm, random, buffers));
}
