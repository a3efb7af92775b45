// Reductions and copies by a GPU's kernels, with the same bits as Reducer::reduce gives.
#pragma once

#include <span>
#include <string>

#include "collectives/reduction/device_batch.hpp"
#include "collectives/reduction/reducer.hpp"
#include "gpu/context.hpp"

namespace ringrun::detail {

// Loads the kernels on first use. Returns why the GPU cannot run them, or nothing if it can.
const std::string& why_no_kernels(gpu::Context& context);

// Collects jobs, and queues them on the context's compute lane in as few launches as hold them.
class KernelQueue {
 public:
  // The context runs the kernels, and `reducer` is a built-in one. Without one, jobs are copies.
  KernelQueue(gpu::Context& context, const Reducer* reducer)
      : context_(context), reducer_(reducer) {}

  // Operands are aligned to their elements. Jobs may run in any order until the next launch().
  void add(std::span<std::byte* const> sources, std::span<std::byte* const> sinks,
           std::size_t bytes);
  void launch();

 private:
  gpu::Context& context_;
  const Reducer* reducer_;
  DeviceBatch batch_{};  // its jobs count bytes until the launch
  unsigned jobs_ = 0;
  std::uint16_t operands_ = 0;
  std::uintptr_t address_bits_ = 0;  // of all operands and sizes, for their common alignment
};

// right = left op right, where either is in device memory. Returns when that is done.
void reduce_on_device(const Reducer& reducer, const std::byte* left, std::byte* right,
                      std::size_t elements);

}  // namespace ringrun::detail
