// Ranks that share a CPU or an inbox.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <vector>

#include "cases.hpp"

namespace {

thread_local long yields = 0;

}  // namespace

// The library's calls come here too.
extern "C" [[gnu::visibility("default")]] int sched_yield() noexcept {
  ++yields;
  return static_cast<int>(syscall(SYS_sched_yield));
}

namespace {

void compute_for(std::chrono::microseconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) {
  }
}

// Rank 0 tests 2,000 times with some work in between, then with none, and then waits for one of
// many.
const Case tests_on_a_shared_cpu("yields", [](const std::string&) {
  if (rank != 0) return;
  std::vector<MPI_Request> receives(500);
  for (MPI_Request& receive : receives) MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, world, &receive);
  for (const int work_us : {20, 0}) {
    yields = 0;
    for (int test = 0, flag = 0; test < 2000; ++test) {
      if (work_us > 0) compute_for(std::chrono::microseconds(work_us));
      MPI_Test(receives.data(), &flag, MPI_STATUS_IGNORE);
    }
    std::printf("%s yields=%ld\n", work_us > 0 ? "computing" : "polling", yields);
  }
  yields = 0;
  std::vector<int> indices(receives.size());
  int ended = 0;
  MPI_Send(nullptr, 0, MPI_INT, 0, 0, world);
  MPI_Waitsome(int(receives.size()), receives.data(), &ended, indices.data(), MPI_STATUSES_IGNORE);
  std::printf("waitsome yields=%ld\n", yields);
  for (std::size_t left = 1; left < receives.size(); ++left)
    MPI_Send(nullptr, 0, MPI_INT, 0, 0, world);
  MPI_Waitall(int(receives.size()), receives.data(), MPI_STATUSES_IGNORE);
});

void set_signal(const std::string& path) { close(creat(path.c_str(), 0600)); }

void await_signal(const std::string& path) {
  for (int tick = 0; tick < 12'000 && access(path.c_str(), F_OK) != 0; ++tick) usleep(5000);
  EXPECT(access(path.c_str(), F_OK) == 0);
}

// Rank 0 is outside the library while the others send, and they are while it receives. The argument
// is a folder for their signals.
const Case senders_and_their_receiver_never_meet("absent", [](const std::string& folder) {
  const auto messages_of = [](int sender) { return sender % 2 == 0 ? 128 : 4; };
  const auto message = [&](int sender, int number) {
    return std::vector<int>((64 << 10) / messages_of(sender), sender * 1000 + number);
  };
  if (rank > 0) {
    for (int number = 0; number < messages_of(rank); ++number) {
      const std::vector<int> data = message(rank, number);
      MPI_Send(data.data(), int(data.size()), MPI_INT, 0, 0, world);
    }
    set_signal(folder + "/" + std::to_string(rank));
    return await_signal(folder + "/0");
  }
  for (int sender = 1; sender < size; ++sender) await_signal(folder + "/" + std::to_string(sender));
  for (int sender = size - 1; sender > 0; --sender) {
    for (int number = 0; number < messages_of(sender); ++number) {
      std::vector<int> data = message(0, 0);
      data.resize(message(sender, 0).size());
      MPI_Recv(data.data(), int(data.size()), MPI_INT, sender, 0, world, MPI_STATUS_IGNORE);
      EXPECT(data == message(sender, number));
    }
  }
  set_signal(folder + "/0");
});

int fatal_signal = 0;

// Rank 1 gets that signal halfway through copying a frame for rank 0, to which the others go on
// sending.
const Case a_sender_ends_in_the_middle_of_a_write("interrupted", [](const std::string& argument) {
  constexpr int kBytes = 32 << 10;
  std::vector<char> data(kBytes, char(rank));
  if (rank == 1) {
    const long page_bytes = sysconf(_SC_PAGESIZE);
    const long readable_bytes = std::max<long>(page_bytes, kBytes);
    auto* pages = static_cast<char*>(
        mmap(nullptr, 2 * readable_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages + readable_bytes, readable_bytes, PROT_NONE);
    fatal_signal = std::stoi(argument);
    std::signal(SIGSEGV, [](int) { std::raise(fatal_signal); });
    for (int peer = 2; peer < size; ++peer) MPI_Send(nullptr, 0, MPI_CHAR, peer, 0, world);
    MPI_Send(pages + readable_bytes - kBytes / 2, kBytes, MPI_CHAR, 0, 0, world);
  }
  if (rank > 1) MPI_Recv(nullptr, 0, MPI_CHAR, 1, 0, world, MPI_STATUS_IGNORE);
  for (int round = 0; round < 100; ++round) {
    if (rank > 1) MPI_Send(data.data(), kBytes, MPI_CHAR, 0, 0, world);
    for (int sender = 2; rank == 0 && sender < size; ++sender) {
      MPI_Recv(data.data(), kBytes, MPI_CHAR, sender, 0, world, MPI_STATUS_IGNORE);
      EXPECT(data == std::vector<char>(kBytes, char(sender)));
    }
  }
  if (rank == 0) {
    std::puts("the others got through");
    std::fflush(stdout);
    MPI_Recv(data.data(), kBytes, MPI_CHAR, 1, 0, world, MPI_STATUS_IGNORE);
    std::puts("half a message arrived");
  }
  MPI_Barrier(world);
});

}  // namespace
