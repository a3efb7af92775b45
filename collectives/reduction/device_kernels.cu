#include "collectives/reduction/device_kernels.hpp"

using namespace ringrun::detail;
using namespace ringrun::detail::reduction;

// __grid_constant__ lets threads index the argument where it lies, with no copy each.
#define RINGRUN_KERNEL(type, op, Format, Operator)                                         \
  extern "C" __global__ void __launch_bounds__(DeviceBatch::kThreadsPerBlock)              \
      ringrun_##type##_##op(const __grid_constant__ DeviceBatch batch) {                   \
    run_thread<Format, Operator>(batch, blockIdx.y, blockIdx.x * blockDim.x + threadIdx.x, \
                                 gridDim.x * blockDim.x);                                  \
  }

RINGRUN_DEVICE_KERNELS(RINGRUN_KERNEL)
