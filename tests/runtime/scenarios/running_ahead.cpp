#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <vector>

#include "tests/runtime/scenarios/scenarios.hpp"

namespace ringrun::scenarios {
namespace {

// One call, whose values depend on `number`, the rank that gives them and the one that gets them.
void call_and_check(const Communicator& comm, const std::string& collective, int root,
                    std::size_t count, int number) {
  ringrun_comm* handle = comm.handle();
  const int rank = comm.rank();
  const int size = comm.size();
  const std::size_t bytes = count * sizeof(int);
  std::vector<int> input(count * size);
  std::vector<int> output(count * size, -1);
  const auto holds = [&](int block, int value) {
    return std::count(output.begin() + block * count, output.begin() + (block + 1) * count,
                      value) == std::ptrdiff_t(count);
  };
  for (int block = 0; block < size; ++block)
    std::fill_n(input.begin() + block * count, count, number + rank + 100 * block);

  if (collective == "broadcast") {
    if (rank == root) output = input;
    EXPECT(ringrun_broadcast(handle, output.data(), bytes, root, nullptr) == RINGRUN_OK);
    EXPECT(holds(0, number + root));
  } else if (collective == "scatter") {
    EXPECT(ringrun_scatter(handle, input.data(), output.data(), bytes, root, nullptr) ==
           RINGRUN_OK);
    EXPECT(holds(0, number + root + 100 * rank));
  } else if (collective == "gather") {
    EXPECT(ringrun_gather(handle, input.data(), output.data(), bytes, root, nullptr) == RINGRUN_OK);
    for (int block = 0; block < size && rank == root; ++block) EXPECT(holds(block, number + block));
  } else if (collective == "reduce") {
    EXPECT(ringrun_reduce(handle, input.data(), output.data(), count, RINGRUN_I32, RINGRUN_SUM,
                          root, nullptr) == RINGRUN_OK);
    EXPECT(rank != root || holds(0, number * size + size * (size - 1) / 2));
  } else {
    EXPECT(ringrun_exclusive_scan(handle, input.data(), output.data(), count, RINGRUN_I32,
                                  RINGRUN_SUM, nullptr) == RINGRUN_OK);
    EXPECT(rank == 0 || holds(0, number * rank + rank * (rank - 1) / 2));
  }
}

}  // namespace

// The last rank begins its calls only when rank 0 has finished its own, and says so.
void run_ahead_of_a_receive(const std::string& collective) {
  Runtime runtime;
  const Communicator world = runtime.world();
  const int last = world.size() - 1;
  const int root = collective == "gather" || collective == "reduce" ? last : 0;
  for (const auto& [count, calls] : {std::pair(2, 20'000), {0, 100}, {25, 3000}, {1024, 1000}}) {
    std::array<int, 1> token{};
    if (world.rank() == last) world.recv(token, 0);
    // With more ranks, one call takes more of the room.
    for (int number = 0; number < calls * 3 / world.size(); ++number)
      call_and_check(world, collective, root, count, number);
    if (world.rank() == 0) world.send(token, last);
  }
}

// Ranks stall by turns, and the calls that the others make meanwhile outgrow what may be held.
void run_ahead_by_turns(const std::string&) {
  Runtime runtime;
  const Communicator comm = runtime.world().duplicate();
  int number = 0;
  for (int turn = 0; turn < comm.size(); ++turn) {
    for (const char* collective : {"broadcast", "gather", "scatter", "reduce"}) {
      if (comm.rank() == turn) std::this_thread::sleep_for(std::chrono::milliseconds(100));
      const bool is_to_root = collective[0] == 'g' || collective[0] == 'r';
      const int root = is_to_root ? turn : (turn + 1) % comm.size();
      for (int call = 0; call < 3000; ++call, ++number)
        call_and_check(comm, collective, root, call % 8 == 0 ? call % 50 : 2048, number);
    }
  }
}

}  // namespace ringrun::scenarios
