#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <future>
#include <thread>

#include "tests/runtime/scenarios/scenarios.hpp"

namespace ringrun::scenarios {
namespace {

// Collectives on the thread's own communicator, and messages with its own tag on the shared one.
void work_in_thread(const Runtime& runtime, const Communicator& own, int thread) {
  const Communicator world = runtime.world();
  const int ranks = world.size();
  const int previous = (world.rank() + ranks - 1) % ranks;
  for (int round = 0; round < 30; ++round) {
    const std::size_t count = std::size_t{1} << (round + thread) % 16;
    const int value = 1000 * thread + round;
    const std::vector<int> message(count, value + world.rank());
    std::vector<int> inbox(count);
    Request sending = world.start().send(message, (world.rank() + 1) % ranks, thread);
    world.recv(inbox, previous, thread);
    EXPECT(inbox.front() == value + previous && inbox.back() == value + previous);

    const Buffer<int> sums = runtime.allocate<int>(count);
    if (round % 10 == 9) {
      own.duplicate().start().all_reduce(message, sums, Op::sum).wait();
    } else {
      own.all_reduce(message, sums, Op::sum);
    }
    EXPECT(sums[0] == value * ranks + ranks * (ranks - 1) / 2 && sums[count - 1] == sums[0]);
    sending.wait();
  }
}

}  // namespace

void threads(const std::string& mode) {
  constexpr int kThreads = 4;
  Runtime runtime(mode == "progress" ? Threading::progress_thread : Threading::multiple);
  std::vector<Communicator> communicators;
  while (communicators.size() < kThreads) communicators.push_back(runtime.world().duplicate());
  std::vector<std::future<void>> workers(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    workers[thread] = std::async(std::launch::async, work_in_thread, std::cref(runtime),
                                 std::cref(communicators[thread]), thread);
  }
  for (auto& worker : workers) worker.get();
  runtime.finalize();
}

// Rank 0 stays out of the library until rank 1 has the result, and says so by making a file.
void progress_thread(const std::string& path) {
  Runtime runtime(Threading::progress_thread);
  const Communicator world = runtime.world();
  std::vector<char> data(16 << 20, 1);
  Request request = world.start().all_reduce(data, Op::sum);
  while (world.rank() == 0 && ::access(path.c_str(), F_OK) != 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  request.wait();
  EXPECT(data.front() == world.size() && data.back() == world.size());
  if (world.rank() == 1) std::fclose(std::fopen(path.c_str(), "w"));
  runtime.finalize();
}

}  // namespace ringrun::scenarios
