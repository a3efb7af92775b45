// An open port with its protection domain, and the memory and completion queues that belong to it.
// Set-up throws Error. A Device must outlive whatever was made from it.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transport/verbs/api.hpp"
#include "transport/verbs/partition.hpp"
#include "transport/verbs/settings.hpp"
#include "transport/verbs/survey.hpp"

namespace ringrun::detail {

namespace gpu {
struct Allocation;
}

// Any thread may use it.
class Device {
 public:
  // `port` is from a survey of `api`.
  Device(RdmaPort port, VerbsSettings settings, VerbsApi& api = system_verbs());
  // On the port that a rank would use.
  explicit Device(const VerbsSettings& settings, VerbsApi& api = system_verbs());

  VerbsApi& api() const noexcept { return *api_; }
  const VerbsSettings& settings() const noexcept { return settings_; }
  const RdmaPort& port() const noexcept { return port_; }
  const ibv_device_attr& limits() const noexcept { return limits_; }
  const std::vector<Partition>& partitions() const noexcept { return partitions_; }
  // No query gives the inline limit, so the first queue pair that meets it leaves it here.
  std::atomic<std::uint32_t>& inline_limit_bytes() noexcept { return inline_limit_bytes_; }
  ibv_context* context() const noexcept { return port_.context.get(); }
  ibv_pd* domain() const noexcept { return domain_.get(); }

  // Readable while the device has something to report outside the completion queues.
  int event_descriptor() const noexcept { return context()->async_fd; }
  // Reads those reports without blocking. Throws if the device or a completion queue has failed.
  void check_events();
  // The latest report that could explain a failed request, such as "port error", or nothing.
  std::string latest_trouble();
  // Whether the reports that were read since the last call said that the port went down.
  bool take_port_loss() noexcept { return has_lost_port_.exchange(false); }
  void note_failure(std::string_view trouble);
  bool has_failed() const noexcept { return failed_; }
  // The same, after reading the reports. A device that is gone refuses calls before they are read.
  bool is_lost();

  // These two ask the kernel. An address that is taken away and given back may move in the table.
  bool is_active() const noexcept;
  int current_index_of(const Gid& gid) const;

  // A queue pair on a shared receive queue has stopped once it is in the error state and has
  // completed the last receive that it took. These are the numbers reported so far.
  std::vector<std::uint32_t> stopped_pairs();
  // Waits briefly for that report. Some devices never give it, and are not waited for again.
  void await_stop(std::uint32_t pair_number);
  void forget_stop(std::uint32_t pair_number) noexcept;

  // Throws "cannot <action> on <device>", and blames the locked-memory limit where that may be why.
  [[noreturn]] void throw_refusal(const std::string& action, int error_number) const;

 private:
  void read_events();

  VerbsApi* api_;
  VerbsSettings settings_;
  RdmaPort port_;
  std::vector<Partition> partitions_;
  std::atomic<std::uint32_t> inline_limit_bytes_ = UINT32_MAX;
  ibv_device_attr limits_{};
  VerbsOwner<ibv_pd> domain_;

  std::mutex events_mutex_;
  std::string trouble_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> has_lost_port_ = false;
  std::vector<std::uint32_t> stopped_pairs_;
  bool reports_stops_ = true;
};

// The device may reorder its writes to all but a window, since a completion announces them.
enum class Access : std::uint8_t {
  source,        // only sent from, so it may be read-only memory
  local,         // also received into, and the destination of RDMA reads
  remote_read,   // as source, and the peer may read it
  remote_write,  // as local, and the peer may write it
  remote,        // all of these
  window,        // the same, and writes land in order
};

// Pinned memory. The caller keeps the memory itself mapped.
class MemoryRegion {
 public:
  MemoryRegion() = default;
  // Throws Fault::out_of_memory, with the limit and the remedy, if so much cannot be pinned, and
  // Fault::invalid_argument if the memory is not mapped for that access.
  MemoryRegion(const Device& device, const void* data, std::size_t bytes, Access access);
  // Of bytes in a GPU's allocation, through dma-buf. It keeps that memory from being used again,
  // even once it is freed. Empty if the GPU, its driver or the device does not allow it.
  static MemoryRegion on_gpu(const Device& device, const gpu::Allocation& allocation,
                             const void* data, std::size_t bytes, Access access);

  explicit operator bool() const noexcept { return region_ != nullptr; }
  std::byte* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return region_->length; }
  std::uint32_t local_key() const noexcept { return region_->lkey; }
  std::uint32_t remote_key() const noexcept { return region_->rkey; }
  std::uint64_t address() const noexcept { return reinterpret_cast<std::uintptr_t>(data()); }

  // A part of the region, as a request names it.
  ibv_sge span(std::size_t offset_bytes, std::size_t bytes) const noexcept {
    return {address() + offset_bytes, static_cast<std::uint32_t>(bytes), local_key()};
  }

 private:
  VerbsOwner<ibv_mr> region_;
  std::byte* data_ = nullptr;  // for a dma-buf, ibv_mr::addr is an offset
};

inline constexpr std::string_view kLockedMemoryRemedy =
    "raise it with `ulimit -l unlimited`, memlock in /etc/security/limits.conf, systemd's "
    "LimitMEMLOCK or Docker's --ulimit memlock=-1";

// One thread polls it at a time. It must outlive its queue pairs, and `entries` must cover the sum
// of all their depths: requests that fail complete even if unsignalled, and an overrun is fatal.
class CompletionQueue {
 public:
  CompletionQueue(Device& device, std::size_t entries);

  ibv_cq* get() const noexcept { return queue_.get(); }

  // Fills the front of `completions`, and returns that part.
  std::span<ibv_wc> poll(std::span<ibv_wc> completions) {
    const int count =
        ibv_poll_cq(queue_.get(), static_cast<int>(completions.size()), completions.data());
    if (count < 0) throw_poll_failure();
    return completions.first(static_cast<std::size_t>(count));
  }

  // As poll(), but sleeps until there is a completion or `timeout` is over.
  std::span<ibv_wc> wait(std::span<ibv_wc> completions, std::chrono::milliseconds timeout);

  // For a wait loop of the caller's own: arm(), poll(), sleep on descriptor(), disarm().
  int descriptor() const noexcept { return channel_->fd; }
  void arm();
  void disarm() noexcept;

 private:
  [[noreturn]] void throw_poll_failure();

  Device* device_;
  VerbsOwner<ibv_comp_channel> channel_;
  VerbsOwner<ibv_cq> queue_;
};

}  // namespace ringrun::detail
