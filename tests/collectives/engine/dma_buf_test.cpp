// Collectives on GPU memory, on the models of the CUDA driver and of an RDMA device together.
#include <dlfcn.h>

#include "collectives/engine/device/device_call.hpp"
#include "tests/collectives/engine/verbs_job.hpp"
#include "tests/support/cuda.h"

namespace ringrun::detail::over_verbs {
namespace {

constexpr int kRoot = 0;

// What a collective that only moves blocks of `count` values leaves in a rank's output.
Values moved_values(const Job& job, Collective collective, std::size_t count, int receiver) {
  Values values;
  const auto append = [&](int sender, int block) {
    const auto part = std::span(job.ranks[sender].input).subspan(block * count, count);
    values.insert(values.end(), part.begin(), part.end());
  };
  using enum Collective;
  if (collective == broadcast || collective == scatter) {
    append(kRoot, collective == scatter ? receiver : 0);
    return values;
  }
  for (int sender = 0; sender < std::ssize(job.ranks); ++sender)
    append(sender, collective == all_to_all ? receiver : 0);
  return values;
}

long long bytes_through_the_host() {
  return test_cuda_count("uploaded bytes") + test_cuda_count("downloaded bytes");
}

// Bit r of `on_gpu` is for the buffers of rank r. Returns how many bytes crossed to or from a GPU.
long long run_on_gpus(Job& job, Collective collective, std::size_t count, unsigned on_gpu,
                      bool impatient) {
  REQUIRE(::dlopen(RINGRUN_CUDA_MODEL, RTLD_NOW) != nullptr);
  test_cuda_start(0);
  job.prepare(collective, count);
  const int size = static_cast<int>(job.ranks.size());
  std::deque<gpu::DeviceBuffer> buffers;
  std::deque<DeviceCall> devices;
  const auto copy_to_gpu = [&](const Values& values) {
    const std::size_t bytes = std::span(values).size_bytes();
    std::byte* const data = buffers.emplace_back(gpu::Context::primary(0), bytes).data();
    test_cuda_copy(data, values.data(), bytes);
    return data;
  };
  for (int index = 0; index < size; ++index) {
    Rank& rank = job.ranks[index];
    Call& call = rank.operation.call;
    if (collective == Collective::broadcast && index == kRoot)
      std::ranges::copy(rank.input, rank.output.begin());
    if ((on_gpu >> index & 1) != 0) {
      call.input = copy_to_gpu(rank.input);
      call.output = copy_to_gpu(rank.output);
    }
    if (collective == Collective::broadcast) call.input = call.output;
    if ((on_gpu >> index & 1) != 0)
      call.device = &devices.emplace_back(locate_on_device(call, index, size), nullptr);
  }

  const long long bytes_before = bytes_through_the_host();
  job.run(impatient);
  const long long bytes = bytes_through_the_host() - bytes_before;

  for (int index = 0; index < size; ++index) {
    Rank& rank = job.ranks[index];
    const Call& call = rank.operation.call;
    if (!call.has_output(index)) continue;
    if (call.device != nullptr)
      test_cuda_copy(rank.output.data(), call.output, std::span(rank.output).size_bytes());
    CHECK((rank.output == (reduces(collective) ? job.sum_of_inputs()
                                               : moved_values(job, collective, count, index))));
  }
  return bytes;
}

Collective each_that_moves() {
  using enum Collective;
  return GENERATE(all_gather, broadcast, gather, scatter, all_to_all);
}

TEST_CASE("long blocks go from GPU to GPU with no copy") {
  const Collective collective = each_that_moves();
  const int size = GENERATE(2, 4);
  CAPTURE(name_of(collective), size);
  Job job(size, "", size);
  const std::size_t count = kMiB / sizeof(Values::value_type);
  CHECK(run_on_gpus(job, collective, count, ~0U, false) == 0);
  CHECK(test_cuda_count("cuFlushGPUDirectRDMAWrites") > 0);
}

TEST_CASE("blocks of any length arrive, whichever ranks have them on a GPU") {
  const Collective collective = each_that_moves();
  const unsigned seed = GENERATE(range(1U, 5U));
  std::mt19937 random(seed + 10 * unsigned(collective));
  const int size = 2 + static_cast<int>(random() % 3);
  const std::size_t count = 20'000 + random() % 150'000;
  const unsigned on_gpu = seed % 2 == 0 ? ~0U : random();
  CAPTURE(name_of(collective), seed, size, count, on_gpu);
  Job job(size, "", seed);
  run_on_gpus(job, collective, count, on_gpu, true);
}

TEST_CASE("a reduction crosses to the host once and back once") {
  Job job(2, "", 1);
  const std::size_t count = kMiB / sizeof(Values::value_type);
  CHECK(run_on_gpus(job, Collective::all_reduce, count, ~0U, false) == 4 * kMiB);
}

}  // namespace
}  // namespace ringrun::detail::over_verbs
