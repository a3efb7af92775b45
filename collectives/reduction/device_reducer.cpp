#include "collectives/reduction/device_reducer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "gpu/memory.hpp"
#include "gpu/pipeline.hpp"

#ifdef RINGRUN_HAS_KERNELS
extern "C" const unsigned long long ringrun_kernel_image[];
#else
static constexpr const void* ringrun_kernel_image = nullptr;
#endif

namespace ringrun::detail {
namespace {

// Enough to keep memory busy. Each thread then loops over its share.
constexpr unsigned kBlocksPerMultiprocessor = 8;

struct LoadedKernels {
  std::string obstacle;
  cu::Module module = nullptr;
  unsigned most_blocks = 1;
  std::array<std::array<cu::Function, kReduceOpNames.size()>, kDataTypeNames.size()> functions{};
};

std::mutex kernels_mutex;

// Needs the mutex. Like all that belongs to a context, a module is never unloaded.
LoadedKernels& kernels_of(gpu::Context& context) {
  static auto& all = *new std::map<gpu::Context*, LoadedKernels>;
  const auto [entry, is_new] = all.try_emplace(&context);
  LoadedKernels& kernels = entry->second;
  if (!is_new) return kernels;
  kernels.obstacle = "ringrun was built without nvcc";
  const void* image = ringrun_kernel_image;
  if (image == nullptr) return kernels;
  const gpu::Context::Scope scope(context);
  const cu::Result result = gpu::driver().load_module(&kernels.module, image);
  kernels.obstacle = result == cu::kSuccess ? ""
                                            : fmt::format("{} cannot load ringrun's kernels: {}",
                                                          context.name(), gpu::describe(result));
  kernels.most_blocks =
      kBlocksPerMultiprocessor * std::max(context.attribute(cu::kDeviceMultiprocessors), 1);
  return kernels;
}

cu::Function find_kernel(gpu::Context& context, LoadedKernels& kernels, DataType type,
                         ReduceOp op) {
  const bool sign_matters = op == ReduceOp::min || op == ReduceOp::max || op == ReduceOp::average;
  if (type <= DataType::u64 && !sign_matters) type = DataType(int(type) | 1);
  cu::Function& function = kernels.functions[std::size_t(type)][std::size_t(op)];
  if (function == nullptr) {
    const std::string name = fmt::format("ringrun_{}_{}", name_of(type), name_of(op));
    context.check(gpu::driver().find_function(&function, kernels.module, name.c_str()),
                  "load a kernel");
  }
  return function;
}

}  // namespace

const std::string& why_no_kernels(gpu::Context& context) {
  const std::lock_guard lock(kernels_mutex);
  return kernels_of(context).obstacle;
}

void KernelQueue::add(std::span<std::byte* const> sources, std::span<std::byte* const> sinks,
                      std::size_t bytes) {
  if (bytes == 0 || sinks.empty()) return;
  if (jobs_ == DeviceBatch::kJobs ||
      operands_ + sources.size() + sinks.size() > DeviceBatch::kOperands)
    launch();
  DeviceBatch::Job& job = batch_.jobs[jobs_++];
  job = {bytes, operands_, std::uint16_t(sources.size()), std::uint16_t(sinks.size())};
  std::uintptr_t bits = 0;
  for (const auto operands : {sources, sinks}) {
    for (std::byte* operand : operands) {
      batch_.operands[operands_++] = operand;
      bits |= reinterpret_cast<std::uintptr_t>(operand);
    }
  }
  job.takes_vectors = bits % DeviceBatch::kVectorBytes == 0;
  address_bits_ |= bits | bytes;
}

void KernelQueue::launch() {
  if (jobs_ == 0) return;
  // A copy is a bitwise or of one source, in the widest integers that fit.
  constexpr std::array kByAlignment{DataType::u8, DataType::u16, DataType::u32, DataType::u64};
  DataType type = kByAlignment[std::countr_zero(address_bits_ | sizeof(std::uint64_t))];
  ReduceOp op = ReduceOp::bit_or;
  if (reducer_ != nullptr) {
    type = reducer_->type;
    op = *find_named<ReduceOp>(kReduceOpNames, reducer_->name);
  }
  std::size_t threads = 0;
  for (DeviceBatch::Job& job : std::span(batch_.jobs, jobs_)) {
    const std::size_t unit_bytes = job.takes_vectors ? DeviceBatch::kVectorBytes : bytes_of(type);
    threads = std::max<std::size_t>(threads, job.elements / unit_bytes);
    job.elements /= bytes_of(type);
  }

  const gpu::Context::Scope scope(context_);
  std::unique_lock lock(kernels_mutex);
  LoadedKernels& kernels = kernels_of(context_);
  const cu::Function function = find_kernel(context_, kernels, type, op);
  lock.unlock();
  const std::size_t blocks = std::clamp<std::size_t>(
      (threads + DeviceBatch::kThreadsPerBlock - 1) / DeviceBatch::kThreadsPerBlock, 1,
      kernels.most_blocks);
  void* arguments[]{&batch_};
  context_.check(
      gpu::driver().launch(function, blocks, jobs_, 1, DeviceBatch::kThreadsPerBlock, 1, 1, 0,
                           context_.stream(gpu::Lane::compute), arguments, nullptr),
      "launch a kernel");
  jobs_ = operands_ = 0;
  address_bits_ = 0;
}

void reduce_on_device(const Reducer& reducer, const std::byte* left, std::byte* right,
                      std::size_t elements) {
  const std::array contexts{gpu::locate(left).context, gpu::locate(right).context};
  for (gpu::Context* context : contexts) {
    if (context != nullptr) gpu::Event::after_program(*context, nullptr).wait();
  }
  const std::size_t element_bytes = reducer.element_bytes;
  if (contexts[0] == contexts[1] && reducer.type != DataType::custom &&
      (cu::address_of(left) | cu::address_of(right)) % element_bytes == 0 &&
      why_no_kernels(*contexts[0]).empty()) {
    KernelQueue queue(*contexts[0], &reducer);
    queue.add(std::array{const_cast<std::byte*>(left), right}, {&right, 1},
              elements * element_bytes);
    queue.launch();
    return gpu::Event::after(*contexts[0], gpu::Lane::compute).wait();
  }

  const std::size_t bytes = elements * element_bytes;
  const std::size_t most_bytes =
      std::min(bytes, std::max<std::size_t>(gpu::kPieces * gpu::kPieceBytes / element_bytes, 1) *
                          element_bytes);
  std::vector<std::byte> lefts(most_bytes);
  std::vector<std::byte> rights(most_bytes);
  const std::array sources{lefts.data(), rights.data()};
  for (std::size_t done = 0; done < bytes; done += most_bytes) {
    const std::size_t part_bytes = std::min(most_bytes, bytes - done);
    gpu::copy_and_wait(lefts.data(), left + done, part_bytes);
    gpu::copy_and_wait(rights.data(), right + done, part_bytes);
    reducer.reduce(reducer, sources.data(), 2, &sources[1], 1, part_bytes / element_bytes);
    gpu::copy_and_wait(right + done, rights.data(), part_bytes);
  }
}

}  // namespace ringrun::detail
