// What a user's operator may call.
#include <atomic>
#include <cstring>

#include "tests/runtime/scenarios/scenarios.hpp"

namespace ringrun::scenarios {
namespace {

struct Caller {
  ringrun_runtime* runtime = nullptr;
  ringrun_comm* world = nullptr;
  ringrun_request* receive = nullptr;
  std::atomic<int> calls = 0;
};

// A failed check throws, which ends the job.
void add_with_calls(const void* left, void* right, std::size_t count, void* context) {
  Caller& caller = *static_cast<Caller*>(context);
  ++caller.calls;
  void* memory = nullptr;
  EXPECT(ringrun_rank(caller.world) >= 0 && ringrun_size(ringrun_world(caller.runtime)) > 1);
  EXPECT(ringrun_alloc(caller.runtime, 64, &memory) == RINGRUN_OK);
  EXPECT(ringrun_register(caller.runtime, memory, 64) == RINGRUN_OK);
  EXPECT(ringrun_deregister(caller.runtime, memory) == RINGRUN_OK);
  EXPECT(ringrun_free(caller.runtime, memory) == RINGRUN_OK);
  EXPECT(ringrun_reduce_local(left, right, count, RINGRUN_I32, RINGRUN_SUM) == RINGRUN_OK);

  const auto is_refused = [](ringrun_status status) {
    return status == RINGRUN_ERROR_INVALID_ARGUMENT &&
           std::strstr(ringrun_error_message(), "only local calls") != nullptr;
  };
  int completed = 1;
  EXPECT(is_refused(ringrun_barrier(caller.world, nullptr)));
  EXPECT(is_refused(ringrun_send(caller.world, nullptr, 0, 0, 0, nullptr)));
  EXPECT(is_refused(ringrun_wait(caller.receive, nullptr)));
  EXPECT(is_refused(ringrun_test(caller.receive, &completed, nullptr)) && completed == 0);
  EXPECT(is_refused(ringrun_finalize(caller.runtime)));
}

}  // namespace

void calls_in_an_operator(const std::string& flags) {
  Caller caller;
  EXPECT(ringrun_init(std::stoi(flags), &caller.runtime) == RINGRUN_OK);
  ringrun_comm* world = caller.world = ringrun_world(caller.runtime);
  const int rank = ringrun_rank(world);
  ringrun_op op = 0;
  EXPECT(ringrun_op_create("add", add_with_calls, &caller, sizeof(int), 1, &op) == RINGRUN_OK);
  int received = 0;
  EXPECT(ringrun_recv(world, &received, sizeof(int), rank, 0, nullptr, &caller.receive) == 0);

  int sum = 1;
  ringrun_request* request = nullptr;
  EXPECT(ringrun_all_reduce(world, &sum, &sum, 1, RINGRUN_CUSTOM, op, &request) == RINGRUN_OK);
  EXPECT(ringrun_wait(request, nullptr) == RINGRUN_OK && sum == ringrun_size(world));
  int calls = caller.calls;
  EXPECT(ringrun_all_reduce(world, &calls, &calls, 1, RINGRUN_I32, RINGRUN_SUM, nullptr) == 0);
  EXPECT(calls > 0);

  EXPECT(ringrun_send(world, &sum, sizeof sum, rank, 0, nullptr) == RINGRUN_OK);
  EXPECT(ringrun_wait(caller.receive, nullptr) == RINGRUN_OK && received == sum);
  EXPECT(ringrun_finalize(caller.runtime) == RINGRUN_OK);
}

}  // namespace ringrun::scenarios
