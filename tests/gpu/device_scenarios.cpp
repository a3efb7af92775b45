// Calls on device memory whose point is not their arithmetic. usage: device_scenarios NAME
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <random>
#include <ringrun/ringrun.hpp>
#include <vector>

#include "runtime/private_api.h"
#include "tests/support/cuda.h"
#include "tests/support/reference.hpp"

namespace {

using ringrun::Communicator;
using ringrun::Op;
using ringrun::impl::check;

constexpr int kIllegalAddress = 700;

void expect(bool condition, const char* what) {
  if (!condition) throw std::logic_error(fmt::format("it is not true that {}", what));
}

template <typename T>
class OnGpu {
 public:
  explicit OnGpu(const std::vector<T>& values)
      : span(static_cast<T*>(test_cuda_alloc(TEST_CUDA_DEVICE, values.size() * sizeof(T))),
             values.size()) {
    test_cuda_copy(span.data(), values.data(), span.size_bytes());
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    if (std::uncaught_exceptions() == 0) test_cuda_free(span.data());
  }

  std::vector<T> read(void* stream = nullptr) const {
    std::vector<T> values(span.size());
    test_cuda_copy_async(values.data(), span.data(), span.size_bytes(), stream);
    test_cuda_finish(stream);
    return values;
  }

  const std::span<T> span;
};

std::string_view last_algorithm(const Communicator& world) {
  ringrun_private_choice choice{};
  check(ringrun_private_last_choice(world.handle(), &choice));
  return choice.algorithm;
}

void sum_ones(const Communicator& world, std::size_t count, int value = 1) {
  const OnGpu data(std::vector(count, value));
  world.all_reduce(data.span, Op::sum);
  expect(data.read() == std::vector(count, value * world.size()), "the sum is right");
}

void one_sum(const Communicator& world) { sum_ones(world, 100'000); }

void stream_order(const Communicator& world) {
  void* stream = test_cuda_stream();
  world.set_stream(stream);
  const OnGpu data(std::vector<std::uint8_t>(100'000, 0));
  volatile unsigned* gate = test_cuda_hold(stream);
  test_cuda_fill_async(data.span.data(), 3, data.span.size(), stream);
  ringrun::Request request = world.start().all_reduce(data.span, Op::sum);
  for (int poll = 0; poll < 100; ++poll) expect(!request.test(), "the call waits for its stream");
  *gate = 1;
  request.wait();
  expect(data.read(stream) == std::vector<std::uint8_t>(100'000, 3 * world.size()),
         "the call comes between the stream's earlier and later work");
}

void capture_is_refused(const Communicator& world) {
  const auto data = std::span(static_cast<int*>(test_cuda_alloc(TEST_CUDA_DEVICE, 4)), 1);
  void* stream = test_cuda_stream();
  test_cuda_begin_capture(stream);
  world.set_stream(stream);
  expect(ringrun_broadcast(world.handle(), data.data(), 4, 0, nullptr) ==
             RINGRUN_ERROR_INVALID_ARGUMENT,
         "the call is refused");
  expect(world.all_reduce_value(1, Op::sum) == world.size(), "the job goes on");
  test_cuda_end_capture(stream);
}

void capture_elsewhere(const Communicator& world) {
  const OnGpu data(std::vector(100'000, 1));
  void* stream = test_cuda_stream();
  test_cuda_begin_capture(stream);
  world.all_reduce(data.span, Op::sum);
  test_cuda_end_capture(stream);
  expect(data.read() == std::vector(100'000, world.size()), "the sum is right");
}

// Each buffer has the address of the one before.
void freed_buffers(const Communicator& world) {
  for (int round = 1; round <= 20; ++round) {
    sum_ones(world, 1000, round);
    expect(last_algorithm(world) == "cuda_ipc", "each new buffer is mapped");
  }
  if (test_cuda_is_model() != 0)
    expect(test_cuda_count("open mappings") < world.size(), "old mappings are closed");
}

void many_buffers(const Communicator& world) {
  const auto has_at_most = [](int mappings) {
    return test_cuda_is_model() == 0 || test_cuda_count("open mappings") <= mappings;
  };
  std::list<OnGpu<int>> buffers;
  while (buffers.size() < 300) buffers.emplace_back(std::vector{1});
  for (int round = 0; round < 2; ++round) {
    for (const OnGpu<int>& buffer : buffers) world.all_reduce(buffer.span, Op::sum);
  }
  for (const OnGpu<int>& buffer : buffers)
    expect(buffer.read().front() == world.size() * world.size(), "each sum is right");
  expect(has_at_most(256 * (world.size() - 1)), "the mappings are bounded");

  buffers.erase(buffers.begin(), std::prev(buffers.end()));
  for (int call = 0; call < 256; ++call) world.all_reduce(buffers.front().span, Op::max);
  expect(has_at_most(world.size() - 1), "calls on a known buffer close those of freed ones");
}

void reset_gpu(const Communicator& world) {
  sum_ones(world, 1000);
  world.barrier();
  test_cuda_reset();
  test_cuda_start(world.rank());
  sum_ones(world, 1000, 2);
  world.barrier();
  test_cuda_reset();  // as many programs do before they finalize
}

// Any bits at all, with the special values often, against the CPU's kernels.
void same_bits(const Communicator& world) {
  namespace reference = ringrun::reference;
  using ringrun::detail::DataType;
  using ringrun::detail::ReduceOp;
  constexpr std::size_t kCount = 1003;
  std::mt19937_64 random(world.rank());
  for (ringrun_type type = 0; type < RINGRUN_CUSTOM; ++type) {
    const std::size_t width = bytes_of(DataType(type));
    const std::uint64_t top = std::uint64_t{1} << (8 * width - 1);
    const auto number = [type](double value) {
      return reference::is_float(DataType(type)) ? reference::from_number(DataType(type), value)
                                                 : 0;
    };
    const std::uint64_t special[] = {0,
                                     top,
                                     1,
                                     top + 1,
                                     top - 1,
                                     ~std::uint64_t{0},
                                     number(INFINITY),
                                     number(-INFINITY),
                                     number(INFINITY) - 1,
                                     number(INFINITY) + 1};
    std::vector<std::uint8_t> input(kCount * width);
    for (std::size_t index = 0; index < kCount; ++index) {
      const std::uint64_t bits = random() % 2 == 0 ? random() : special[random() % 10];
      std::memcpy(&input[index * width], &bits, width);
    }
    const OnGpu from(input);
    const OnGpu to(input);
    for (ringrun_op op = 0; op <= RINGRUN_LOGICAL_XOR; ++op) {
      if (!reference::fits(DataType(type), ReduceOp(op))) continue;
      std::vector<std::uint8_t> on_cpu(input.size());
      check(ringrun_all_reduce(world.handle(), input.data(), on_cpu.data(), kCount, type, op,
                               nullptr));
      check(ringrun_all_reduce(world.handle(), from.span.data(), to.span.data(), kCount, type, op,
                               nullptr));
      expect(last_algorithm(world) == "cuda_ipc", "a kernel did it");
      expect(to.read() == on_cpu, fmt::format("type {} and op {} agree", type, op).c_str());
    }
  }
}

void reduce_locally(const Communicator& /*world*/) {
  constexpr std::size_t kCount = 600'000;
  const std::vector<int> on_host(kCount, 5);
  const OnGpu left(std::vector(kCount, 2));
  const OnGpu right(std::vector(kCount, 3));
  check(ringrun_reduce_local(left.span.data(), right.span.data(), kCount, RINGRUN_I32,
                             RINGRUN_PRODUCT));
  check(ringrun_reduce_local(on_host.data(), right.span.data(), kCount, RINGRUN_I32, RINGRUN_SUM));
  expect(right.read() == std::vector(kCount, 11), "both results are right");
}

// Prints what one call costs on rank 0 once its buffers are known.
void costs(const Communicator& world) {
  const OnGpu data(std::vector<float>(8 << 20, 1));
  const char* const names[] = {"cuLaunchKernel", "cuIpcOpenMemHandle_v2", "cuIpcGetMemHandle",
                               "cuMemHostAlloc", "cuMemcpyAsync",         "downloaded bytes",
                               "uploaded bytes"};
  world.all_reduce(data.span, Op::sum);
  std::map<std::string, long long> before;
  for (const char* name : names) before[name] = test_cuda_count(name);
  world.all_reduce(data.span, Op::sum);
  if (world.rank() != 0) return;
  for (const char* name : names) fmt::print("{}={}\n", name, test_cuda_count(name) - before[name]);
  fmt::print("pinned bytes={}\n", test_cuda_count("pinned bytes"));
}

void fault(const Communicator& world) {
  const OnGpu data(std::vector(1000, 1));
  if (world.rank() == 1) test_cuda_fail(std::getenv("FAILING_FUNCTION"), 1, kIllegalAddress);
  world.all_reduce(data.span, Op::sum);
}

void stuck_stream(const Communicator& world) {
  const OnGpu data(std::vector(1000, 1));
  if (world.rank() == 1) test_cuda_hold(nullptr);
  world.all_reduce(data.span, Op::sum);
}

void late_rank(const Communicator& world) {
  if (world.rank() == 1) ::sleep(60);
  one_sum(world);
}

void other_count(const Communicator& world) { sum_ones(world, world.rank() == 1 ? 999 : 1000); }

void other_block_size(const Communicator& world) {
  const OnGpu own(std::vector<char>(100));
  const OnGpu all(std::vector<char>(100 * world.size()));
  const std::vector<std::size_t> sizes(world.size(), 100);
  check(ringrun_gather_v(world.handle(), own.span.data(), world.rank() == 1 ? 99 : 100,
                         all.span.data(), sizes.data(), nullptr, 0, nullptr));
}

// Only rank 1 ever loads the driver, and late.
void one_rank_has_a_gpu(const Communicator& world) {
  std::vector<int> values(100'000, 1);
  world.all_reduce(values, Op::sum);
  if (world.rank() == 1) {
    test_cuda_start(0);
    return sum_ones(world, values.size(), world.size());
  }
  world.all_reduce(values, Op::sum);
  expect(values.back() == world.size() * world.size(), "the sum is right");
}

}  // namespace

int main(int /*count*/, char** arguments) {
#define SCENARIO(name) \
  { #name, name }
  const std::map<std::string_view, void (*)(const Communicator&)> scenarios{
      SCENARIO(one_sum),
      SCENARIO(stream_order),
      SCENARIO(capture_is_refused),
      SCENARIO(freed_buffers),
      SCENARIO(many_buffers),
      SCENARIO(reset_gpu),
      SCENARIO(same_bits),
      SCENARIO(reduce_locally),
      SCENARIO(costs),
      SCENARIO(fault),
      SCENARIO(stuck_stream),
      SCENARIO(late_rank),
      SCENARIO(other_count),
      SCENARIO(other_block_size),
      SCENARIO(one_rank_has_a_gpu),
      SCENARIO(capture_elsewhere)};
  const auto scenario = scenarios.at(arguments[1]);
  try {
    ringrun::Runtime runtime;
    if (scenario != one_rank_has_a_gpu) test_cuda_start(runtime.world().rank());
    scenario(runtime.world());
    runtime.finalize();
  } catch (const std::exception& error) {
    fmt::print(stderr, "device_scenarios: {}\n", error.what());
    return 1;
  }
}
