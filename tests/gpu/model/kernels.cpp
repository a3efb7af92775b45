// Runs ringrun's kernels from their own source, compiled for the host, one thread after another.
// This file is built so that a misaligned load or store traps, as it does on a GPU.
#include <cstring>

#include "collectives/reduction/device_kernels.hpp"
#include "gpu/layout_kernel.hpp"
#include "tests/gpu/model/model.hpp"

using ringrun::detail::DeviceBatch;
using ringrun::detail::gpu::RunsJob;

struct CUmod_st {
  unsigned long long context_id;
};

struct CUfunc_st {
  unsigned long long context_id;
  void (*run_thread)(const DeviceBatch&, unsigned, std::size_t, std::size_t);  // null: move_runs
  std::size_t element_bytes;
};

namespace model {
namespace {

using namespace ringrun::detail::reduction;

CUfunc_st find_kernel(std::string_view name) {
#define FIND_KERNEL(type, op, Format, Operator) \
  if (name == "ringrun_" #type "_" #op)         \
    return {current_context()->id, run_thread<Format, Operator>, sizeof(Format::Stored)};
  RINGRUN_DEVICE_KERNELS(FIND_KERNEL)
  if (name == ringrun::detail::gpu::kLayoutKernelName) return {current_context()->id, nullptr, 1};
  constexpr cu::Result kNotFound = 500;
  throw Failure{kNotFound};
}

struct Access {
  cu::Address first;
  cu::Address end;
  unsigned job;
  bool writes;
};

// Threads run in any order. So what one job writes no other may touch, and within a job a sink is
// either the same memory as another operand or apart from it.
void check_for_races(const std::vector<Access>& accesses) {
  for (const Access& writer : accesses) {
    for (const Access& other : accesses) {
      if (writer.writes && writer.first < other.end && other.first < writer.end &&
          (writer.job != other.job || writer.first != other.first))
        violation("the threads of a kernel race");
    }
  }
}

void run_kernel(const CUfunc_st& kernel, DeviceBatch batch, unsigned jobs, std::size_t threads) {
  std::vector<Access> accesses;
  for (unsigned index = 0; index < jobs; ++index) {
    const DeviceBatch::Job& job = batch.jobs[index];
    const std::size_t bytes = job.elements * kernel.element_bytes;
    for (int number = 0; number < job.sources + job.sinks; ++number) {
      std::byte*& operand = batch.operands[job.first_operand + number];
      const cu::Address address = cu::address_of(operand);
      operand = storage_of(address, bytes);
      if (block_at(address)->context->id != kernel.context_id)
        violation("a kernel is given memory of another context");
      accesses.push_back({address, address + bytes, index, number >= job.sources});
    }
  }
  check_for_races(accesses);
  for (unsigned job = 0; job < jobs; ++job) {
    for (std::size_t thread = threads; thread-- > 0;)
      kernel.run_thread(batch, job, thread, threads);
  }
}

void run_job(RunsJob job, bool gathers) {
  const std::int64_t reach_bytes = (job.repeats - std::int64_t{1}) * job.stride_bytes;
  const cu::Address lowest = cu::address_of(job.first) + std::min<std::int64_t>(reach_bytes, 0);
  const std::size_t span_bytes = std::abs(reach_bytes) + job.bytes;
  if (job.repeats > 1 && block_at(lowest) != block_at(lowest + span_bytes - 1)) {
    for (std::int64_t run = 0; run < job.repeats; ++run) {
      run_job({job.first + run * job.stride_bytes, job.packed + run * job.bytes, 0, job.bytes, 1},
              gathers);
    }
    return;
  }
  job.first = storage_of(lowest, span_bytes) - std::min<std::int64_t>(reach_bytes, 0);
  job.packed = storage_of(cu::address_of(job.packed), std::size_t{job.bytes} * job.repeats);
  for (unsigned thread = RunsJob::kThreads; thread-- > 0;) move_runs(job, gathers, thread);
}

// It reads its table only when it runs.
Work moving_runs(unsigned jobs, void** arguments) {
  return {[=, table = *static_cast<cu::Address*>(arguments[0]),
           gathers = *static_cast<int*>(arguments[1]) != 0] {
    const auto* all = reinterpret_cast<const RunsJob*>(storage_of(table, jobs * sizeof(RunsJob)));
    for (unsigned job = jobs; job-- > 0;) run_job(all[job], gathers);
  }};
}

}  // namespace

CUDA_API cuModuleLoadData(cu::Module* module, const void* image) {
  return entry(__func__, [&] {
    constexpr std::uint32_t kFatbinMagic = 0xBA55ED50;
    constexpr cu::Result kNoBinaryForGpu = 209;
    static auto* const all = new std::deque<CUmod_st>;
    require(std::memcmp(image, &kFatbinMagic, sizeof kFatbinMagic) == 0 &&
            cu::address_of(image) % 8 == 0);
    require(!is_without("kernels"), kNoBinaryForGpu);
    all->push_back({current_context()->id});
    *module = &all->back();
  });
}

CUDA_API cuModuleGetFunction(cu::Function* function, cu::Module module, const char* name) {
  return entry(__func__, [&] {
    static auto* const all = new std::deque<CUfunc_st>;
    require(module->context_id == current_context()->id, cu::kInvalidHandle);
    *function = &all->emplace_back(find_kernel(name));
  });
}

CUDA_API cuLaunchKernel(cu::Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        cu::Stream stream, void** arguments, void** extra) {
  return entry(__func__, [&] {
    require(function->context_id == current_context()->id &&
                resolve(stream)->context == current_context(),
            cu::kInvalidHandle);
    require(grid_x > 0 && grid_y > 0 && grid_y <= DeviceBatch::kJobs && grid_z == 1 &&
            block_x > 0 && block_x <= DeviceBatch::kThreadsPerBlock && block_y == 1 &&
            block_z == 1 && shared_bytes == 0 && extra == nullptr);
    if (function->run_thread == nullptr) {
      require(grid_y == 1 && block_x == RunsJob::kThreads);
      return enqueue(resolve(stream), moving_runs(grid_x, arguments));
    }
    enqueue(resolve(stream), {[=, batch = *static_cast<DeviceBatch*>(arguments[0])] {
              run_kernel(*function, batch, grid_y, std::size_t{grid_x} * block_x);
            }});
  });
}

}  // namespace model
