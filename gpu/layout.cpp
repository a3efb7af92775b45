#include "gpu/layout.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "gpu/layout_kernel.hpp"
#include "gpu/memory.hpp"

#ifdef RINGRUN_HAS_KERNELS
extern "C" const unsigned long long ringrun_layout_kernel_image[];
#else
static constexpr const void* ringrun_layout_kernel_image = nullptr;
#endif

namespace ringrun::detail::gpu {
namespace {

// Every GPU allows this pitch.
constexpr std::ptrdiff_t kMostPitchBytes = INT32_MAX;
// A run of this length is worth a call of its own.
constexpr std::size_t kLeastCopiedRunBytes = 128 << 10;
constexpr std::size_t kMostJobs = 16 << 10;

// Null if ringrun was built without it, or this GPU cannot load it.
cu::Function layout_kernel_of(Context& context) {
  static std::mutex mutex;
  static auto& kernels = *new std::map<Context*, cu::Function>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = kernels.try_emplace(&context);
  const void* image = ringrun_layout_kernel_image;
  if (!is_new || image == nullptr) return entry->second;
  const Context::Scope scope(context);
  cu::Module module = nullptr;
  if (driver().load_module(&module, image) == cu::kSuccess)
    context.check(driver().find_function(&entry->second, module, kLayoutKernelName),
                  "load a kernel");
  return entry->second;
}

// Fills the kernel's table, and launches it whenever that is full.
class JobQueue {
 public:
  JobQueue(Context& context, Lane lane, PinnedBuffer& table, std::size_t total_bytes)
      : context_(context),
        lane_(lane),
        table_(table),
        capacity_(std::min(total_bytes, kMostJobs)) {}

  // Returns false if there is no kernel.
  bool add(const Runs& runs, std::byte* packed) {
    if (!std::exchange(has_sought_kernel_, true)) kernel_ = layout_kernel_of(context_);
    if (kernel_ == nullptr) return false;
    if (table_.size() < capacity_ * sizeof(RunsJob))
      table_ = {context_, capacity_ * sizeof(RunsJob)};
    for (std::size_t done = 0; done < runs.total_bytes();) {
      if (jobs_ == capacity_) {
        launch();
        Event::after(context_, lane_).wait();
      }
      const Runs share = runs.part(done, RunsJob::kMostBytes);
      reinterpret_cast<RunsJob*>(table_.data())[jobs_++] = {
          share.first, packed + done, share.stride_bytes, static_cast<std::uint32_t>(share.bytes),
          static_cast<std::uint32_t>(share.repeats)};
      done += share.total_bytes();
    }
    return true;
  }

  void launch() {
    if (jobs_ == 0) return;
    void* table = table_.data();
    int gathers = lane_ == Lane::download ? 1 : 0;
    std::array<void*, 2> arguments{static_cast<void*>(&table), &gathers};
    const Context::Scope scope(context_);
    context_.check(
        driver().launch(kernel_, unsigned(std::exchange(jobs_, 0)), 1, 1, RunsJob::kThreads, 1, 1,
                        0, context_.stream(lane_), arguments.data(), nullptr),
        "copy a strided buffer");
  }

 private:
  Context& context_;
  Lane lane_;
  PinnedBuffer& table_;
  std::size_t capacity_;
  std::size_t jobs_ = 0;
  bool has_sought_kernel_ = false;
  cu::Function kernel_ = nullptr;
};

// Evenly spaced runs may lie in several allocations, which one copy cannot span.
bool is_one_matrix(const Runs& runs) {
  if (runs.repeats == 1 || runs.stride_bytes < std::ptrdiff_t(runs.bytes) ||
      runs.stride_bytes > kMostPitchBytes) {
    return false;
  }
  const Allocation allocation = locate(runs.first);
  return cu::address_of(runs.first) + (runs.repeats - 1) * runs.stride_bytes + runs.bytes <=
         cu::address_of(allocation.base) + allocation.bytes;
}

void copy_rows(Context& context, Lane lane, const Runs& runs, std::byte* pinned) {
  const bool gathers = lane == Lane::download;
  if (!is_one_matrix(runs)) {
    for (std::size_t row = 0; row < runs.repeats; ++row, pinned += runs.bytes) {
      std::byte* const run = runs.first + std::ptrdiff_t(row) * runs.stride_bytes;
      context.copy(lane, gathers ? pinned : run, gathers ? run : pinned, runs.bytes);
    }
    return;
  }
  const cu::Rows strided{.address = cu::address_of(runs.first),
                         .pitch_bytes = std::size_t(runs.stride_bytes)};
  const cu::Rows packed{.address = cu::address_of(pinned), .pitch_bytes = runs.bytes};
  const cu::RowCopy copy{gathers ? strided : packed, gathers ? packed : strided, runs.bytes,
                         runs.repeats};
  const Context::Scope scope(context);
  context.check(driver().copy_rows(&copy, context.stream(lane)), "copy a strided buffer");
}

}  // namespace

Runs Runs::part(std::size_t offset_bytes, std::size_t most_bytes) const noexcept {
  const std::size_t row = offset_bytes / bytes;
  const std::size_t cut_bytes = offset_bytes % bytes;
  std::byte* const start = first + std::ptrdiff_t(row) * stride_bytes + cut_bytes;
  if (cut_bytes > 0 || most_bytes < bytes) return {start, std::min(bytes - cut_bytes, most_bytes)};
  return {start, bytes, std::min(repeats - row, most_bytes / bytes), stride_bytes};
}

void queue_runs(Context& context, Lane lane, Layout& layout, const PackedPart& part,
                PinnedBuffer& table) {
  JobQueue jobs(context, lane, table, part.bytes);
  for (std::size_t done = 0; done < part.bytes;) {
    const Runs runs = layout.runs_at(part.offset_bytes + done, part.bytes - done);
    const bool is_one_copy =
        runs.repeats == 1 && runs.bytes >= std::min(part.bytes, kLeastCopiedRunBytes);
    if (is_one_copy || !jobs.add(runs, part.pinned + done))
      copy_rows(context, lane, runs, part.pinned + done);
    done += runs.total_bytes();
  }
  jobs.launch();
}

}  // namespace ringrun::detail::gpu
