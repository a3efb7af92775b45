#include <array>
#include <cstring>

#include "tests/runtime/scenarios/scenarios.hpp"

// The call must be refused with a message that has this word, and a remedy after a semicolon.
#define EXPECT_REFUSED(call, word) expect_refused((call), word, __LINE__)

namespace ringrun::scenarios {
namespace {

void expect_refused(ringrun_status status, const char* word, int line) {
  const std::string message = ringrun_error_message();
  expect(status == RINGRUN_ERROR_INVALID_ARGUMENT && message.find(word) != std::string::npos &&
             message.find("; ") != std::string::npos,
         __FILE__, line, "status " + std::to_string(status) + ": " + message);
}

void refuse_bad_collectives(ringrun_comm* comm) {
  std::array<double, 64> data{};
  double* const in = data.data();
  double* const out = in + 32;
  const int ranks = ringrun_size(comm);
  const auto all_reduce = [comm](const void* from, void* to, std::size_t count,
                                 ringrun_type type = RINGRUN_F64, ringrun_op op = RINGRUN_SUM) {
    return ringrun_all_reduce(comm, from, to, count, type, op, nullptr);
  };
  EXPECT_REFUSED(ringrun_barrier(nullptr, nullptr), "communicator");
  EXPECT_REFUSED(all_reduce(nullptr, out, 4), "null");
  EXPECT_REFUSED(all_reduce(in, nullptr, 4), "null");
  EXPECT_REFUSED(all_reduce(in, in + 1, 4), "overlap");
  EXPECT_REFUSED(all_reduce(in, in, SIZE_MAX / 2), "");
  EXPECT_REFUSED(all_reduce(in, out, 4, RINGRUN_F64, RINGRUN_BIT_XOR), "bit_xor");
  EXPECT_REFUSED(all_reduce(in, out, 4, RINGRUN_CUSTOM), "custom");
  for (const int unknown : {-1, 99, 256}) {
    EXPECT_REFUSED(all_reduce(in, out, 4, unknown), "type");
    EXPECT_REFUSED(all_reduce(in, out, 4, RINGRUN_F64, unknown), "operator");
  }
  for (const int root : {-1, ranks}) {
    EXPECT_REFUSED(ringrun_broadcast(comm, in, 8, root, nullptr), "root");
    EXPECT_REFUSED(ringrun_reduce(comm, in, out, 1, RINGRUN_F64, RINGRUN_SUM, root, nullptr),
                   "root");
    EXPECT_REFUSED(ringrun_gather(comm, in, out, 8, root, nullptr), "root");
    EXPECT_REFUSED(ringrun_scatter(comm, in, out, 8, root, nullptr), "root");
  }
  EXPECT_REFUSED(ringrun_broadcast(comm, nullptr, 8, 0, nullptr), "null");
  EXPECT_REFUSED(ringrun_all_gather(comm, in, nullptr, 8, nullptr), "null");
  EXPECT_REFUSED(ringrun_all_to_all(comm, in, out, SIZE_MAX / 2 + 1, nullptr), "");
  EXPECT_REFUSED(ringrun_all_gather_v(comm, in, out, nullptr, nullptr, nullptr), "null");
  EXPECT_REFUSED(
      ringrun_reduce_scatter_v(comm, in, out, nullptr, RINGRUN_F64, RINGRUN_SUM, nullptr), "null");
  EXPECT_REFUSED(ringrun_all_to_all_v(comm, in, nullptr, nullptr, out, nullptr, nullptr, nullptr),
                 "null");
  EXPECT(all_reduce(nullptr, nullptr, 0) == RINGRUN_OK);

  ringrun_op op = 0;
  const ringrun_combine keep_right = [](const void*, void*, std::size_t, void*) {};
  EXPECT_REFUSED(ringrun_op_create("none", nullptr, nullptr, 8, 1, &op), "null");
  EXPECT_REFUSED(ringrun_op_create("empty", keep_right, nullptr, 0, 1, &op), "of 0 B");
  EXPECT_REFUSED(ringrun_op_free(RINGRUN_SUM), "operator");
  EXPECT(ringrun_op_create("right", keep_right, nullptr, 8, 0, &op) == RINGRUN_OK);
  EXPECT(ringrun_op_free(op) == RINGRUN_OK);
  EXPECT_REFUSED(all_reduce(in, out, 4, RINGRUN_CUSTOM, op), "operator");
}

void refuse_bad_messages_and_handles(ringrun_runtime* runtime, ringrun_comm* comm) {
  char byte = 0;
  const int ranks = ringrun_size(comm);
  EXPECT_REFUSED(ringrun_send(comm, &byte, 1, ranks, 0, nullptr), "rank");
  EXPECT_REFUSED(ringrun_send(comm, &byte, 1, RINGRUN_ANY_SOURCE, 0, nullptr), "rank");
  EXPECT_REFUSED(ringrun_send(comm, &byte, 1, 0, RINGRUN_ANY_TAG, nullptr), "tag");
  EXPECT_REFUSED(ringrun_send(comm, nullptr, 1, 0, 0, nullptr), "null");
  EXPECT_REFUSED(ringrun_recv(comm, &byte, 1, -2, 0, nullptr, nullptr), "rank");
  EXPECT_REFUSED(ringrun_recv(comm, &byte, 1, 0, -2, nullptr, nullptr), "tag");
  EXPECT_REFUSED(ringrun_wait(nullptr, nullptr), "request");

  ringrun_comm* made = nullptr;
  const int repeated[] = {ringrun_rank(comm), ringrun_rank(comm)};
  const int outside[] = {ringrun_rank(comm), ranks};
  EXPECT_REFUSED(ringrun_comm_subset(comm, repeated, 2, 0, &made), "rank");
  EXPECT_REFUSED(ringrun_comm_subset(comm, outside, 2, 0, &made), "rank");
  EXPECT_REFUSED(ringrun_comm_duplicate(comm, nullptr), "null");
  EXPECT_REFUSED(ringrun_comm_free(comm), "world");
  EXPECT(ringrun_rank(nullptr) == -1 && ringrun_world_rank(comm, ranks) == -1);

  void* memory = nullptr;
  EXPECT_REFUSED(ringrun_free(runtime, &byte), "ringrun_alloc");
  EXPECT_REFUSED(ringrun_deregister(runtime, &byte), "register");
  EXPECT_REFUSED(ringrun_alloc_aligned(runtime, 8, 24, &memory), "power of two");
  EXPECT(ringrun_alloc(runtime, SIZE_MAX, &memory) != RINGRUN_OK);
}

}  // namespace

void bad_arguments(const std::string&) {
  EXPECT_REFUSED(ringrun_init(0, nullptr), "null");
  Runtime runtime;
  const Communicator world = runtime.world();
  refuse_bad_collectives(world.handle());
  refuse_bad_messages_and_handles(runtime.handle(), world.handle());
  EXPECT(world.all_reduce_value(1, Op::sum) == world.size());
  runtime.finalize();
}

void truncation(const std::string&) {
  Runtime runtime;
  const Communicator world = runtime.world();
  const int next = (world.rank() + 1) % world.size();
  for (const std::size_t bytes : {100, 1 << 20}) {
    const std::vector<char> message(bytes, 'm');
    std::vector<char> inbox(bytes, 'i');
    Request sending = world.start().send(message, next);
    EXPECT(ringrun_recv(world.handle(), inbox.data(), bytes / 2, kAnySource, 0, nullptr, nullptr) ==
           RINGRUN_ERROR_TRUNCATED);
    EXPECT(inbox[bytes / 2] == 'i' && inbox.back() == 'i');
    sending.wait();
    EXPECT(world.all_reduce_value(1, Op::sum) == world.size());
  }
  runtime.finalize();
}

}  // namespace ringrun::scenarios
