#include "gpu/layout_kernel.hpp"

using ringrun::detail::gpu::RunsJob;

extern "C" __global__ void __launch_bounds__(RunsJob::kThreads)
    ringrun_move_runs(const RunsJob* table, int gathers) {
  ringrun::detail::gpu::move_runs(table[blockIdx.x], gathers != 0, threadIdx.x);
}
