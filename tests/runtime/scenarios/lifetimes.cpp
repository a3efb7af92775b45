#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "tests/runtime/scenarios/scenarios.hpp"

namespace ringrun::scenarios {

void finalize_with_calls_queued(const std::string&) {
  std::vector<double> sums(3, 1);
  Runtime runtime;
  ringrun_comm* world = runtime.world().handle();
  const bool waits = ringrun_rank(world) != 0;
  for (double& sum : sums) {
    ringrun_request* request = nullptr;
    EXPECT(ringrun_all_reduce(world, &sum, &sum, 1, RINGRUN_F64, RINGRUN_SUM,
                              waits ? nullptr : &request) == RINGRUN_OK);
  }
  runtime.finalize();
  EXPECT(sums == std::vector<double>(3, 2));
}

void forked_child(const std::string&) {
  Runtime runtime;
  const pid_t child = ::fork();
  if (child == 0) ::_exit(ringrun_barrier(runtime.world().handle(), nullptr));
  int status = 0;
  EXPECT(::waitpid(child, &status, 0) == child);
  EXPECT(WEXITSTATUS(status) == RINGRUN_ERROR_INVALID_ARGUMENT);
  EXPECT(runtime.world().all_reduce_value(1, Op::sum) == 2);
}

// Far more in all than the limits that it is run under, but little at a time.
void make_and_free(const std::string&) {
  Runtime runtime;
  for (int round = 0; round < 300; ++round) {
    const Communicator copy = runtime.world().duplicate();
    const Buffer<int> buffer = runtime.allocate<int>(1 << 20);
    const std::span part(buffer.data(), 1 << 15);
    part.back() = round;
    copy.all_reduce(part, Op::sum);
    EXPECT(part.back() == round * copy.size());
  }
}

// Rank 0 frees each communicator while its call still waits for the other rank.
void free_with_calls_under_way(const std::string&) {
  Runtime runtime;
  const Communicator world = runtime.world();
  std::array<std::optional<Communicator>, 4> copies;
  std::array<std::array<int, 1>, 4> sums{};
  std::vector<Request> calls;
  for (auto& copy : copies) copy = world.duplicate();
  if (world.rank() == 1) world.barrier();
  for (const int index : {2, 0, 3, 1}) {
    sums[index][0] = index;
    calls.push_back(copies[index]->start().all_reduce(sums[index], Op::sum));
    copies[index].reset();
  }
  if (world.rank() == 0) world.barrier();
  for (Request& call : calls) call.wait();
  for (int index = 0; index < 4; ++index) EXPECT(sums[index][0] == 2 * index);
  for (int round = 0; round < 2; ++round) {
    EXPECT(world.duplicate().all_reduce_value(1, Op::sum) == 2);
  }
}

// Each source has a queue of its own, and wildcards must still see one order.
void wildcard_order(const std::string&) {
  Runtime runtime;
  const Communicator world = runtime.world();
  std::vector<std::array<int, 1>> got(4);
  std::vector<Request> receives;
  for (int index = 0; index < 4 && world.rank() == 0; ++index) {
    receives.push_back(world.start().recv(got[index], index % 2 == 0 ? kAnySource : 1));
  }
  world.barrier();
  for (int number = 0; number < 4 && world.rank() == 1; ++number) world.send(std::array{number}, 0);
  for (std::size_t index = 0; index < receives.size(); ++index) {
    receives[index].wait();
    EXPECT(got[index][0] == static_cast<int>(index));
  }
}

}  // namespace ringrun::scenarios
