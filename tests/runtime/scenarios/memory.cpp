#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "tests/runtime/scenarios/scenarios.hpp"

namespace ringrun::scenarios {
namespace {

void make_file(const std::string& path) { EXPECT(std::ofstream(path).good()); }

void await_file(const std::string& path) {
  for (int tries = 0; !std::filesystem::exists(path); ++tries) {
    EXPECT(tries < 6000);
    ::usleep(10'000);
  }
}

}  // namespace

// The parent writes first, and only then may the child look.
void allocations_at_a_fork(const std::string&) {
  Runtime runtime;
  for (const std::size_t count : {2, 1 << 20}) {
    const Buffer<int> buffer = runtime.allocate<int>(count);
    std::ranges::fill(buffer, 1);
    std::array<int, 2> gate{};
    EXPECT(::pipe(gate.data()) == 0);
    const pid_t child = ::fork();
    if (child == 0) {
      char byte = 0;
      const bool has_copy =
          ::read(gate[0], &byte, 1) == 1 && std::ranges::count(buffer, 1) == std::ssize(buffer);
      std::ranges::fill(buffer, 7);
      ::_exit(has_copy && ringrun_free(runtime.handle(), buffer.data()) == RINGRUN_OK ? 0 : 1);
    }
    std::ranges::fill(buffer, 2);
    int status = -1;
    EXPECT(::write(gate[1], "", 1) == 1 && ::waitpid(child, &status, 0) == child && status == 0);
    runtime.world().all_reduce(buffer, Op::sum);
    EXPECT(std::ranges::count(buffer, 2 * runtime.world().size()) == std::ssize(buffer));
  }
}

void a_million_allocations(const std::string&) {
  Runtime runtime;
  std::vector<void*> blocks(runtime.world().rank() == 0 ? 1'000'000 : 0);
  for (void*& block : blocks) {
    EXPECT(ringrun_alloc(runtime.handle(), 24, &block) == RINGRUN_OK);
    *static_cast<void**>(block) = &block;
  }
  runtime.finalize();
  for (void*& block : blocks) {
    EXPECT(*static_cast<void**>(block) == &block && ringrun_free(nullptr, block) == RINGRUN_OK);
  }
}

// Rank 2 dies in the call. Rank 1 pauses in it, and writes its part after rank 0 has its error.
void slow_peer_after_an_error(const std::string& folder) {
  std::signal(SIGTERM, SIG_IGN);
  Runtime runtime;
  const Communicator world = runtime.world();
  const Buffer<int> input = runtime.allocate<int>(1 << 18), output = runtime.allocate<int>(1 << 18);
  std::ranges::fill(input, 1);
  struct Pause {
    int rank;
    std::string folder;
  } pause{world.rank(), folder};
  const auto add = [](const void* left, void* right, std::size_t count, void* context) {
    const auto& [rank, where] = *static_cast<Pause*>(context);
    if (rank < 2) make_file(where + "/in-call-" + std::to_string(rank));
    if (rank == 1) await_file(where + "/failed");
    if (rank == 2) {
      await_file(where + "/in-call-0");
      await_file(where + "/in-call-1");
      std::raise(SIGKILL);
    }
    for (std::size_t index = 0; index < count; ++index)
      static_cast<int*>(right)[index] += static_cast<const int*>(left)[index];
  };
  ringrun_op op{};
  EXPECT(ringrun_op_create("add", add, &pause, sizeof(int), 1, &op) == RINGRUN_OK);
  EXPECT(ringrun_all_reduce(world.handle(), input.data(), output.data(), input.size(),
                            RINGRUN_CUSTOM, op, nullptr) != RINGRUN_OK);
  if (world.rank() == 1) {
    EXPECT(output[input.size() / 2] == 3);  // it read rank 0's input as it was in the call
    make_file(folder + "/written");
    return;
  }
  std::ranges::fill(input, 100);
  const std::vector<int> as_returned(output.begin(), output.end());
  make_file(folder + "/failed");
  await_file(folder + "/written");
  EXPECT(std::ranges::equal(output, as_returned));
  std::puts("untouched");
}

}  // namespace ringrun::scenarios
