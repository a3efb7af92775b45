// All that one call on device memory needs beyond its Call, whose owner keeps this too.
#pragma once

#include <optional>

#include "collectives/engine/device/ipc_call.hpp"
#include "collectives/engine/device/leased_buffers.hpp"
#include "collectives/engine/device/window.hpp"
#include "collectives/engine/executor.hpp"

namespace ringrun::detail {

class DeviceCall {
 public:
  // At least one buffer is in device memory. The call follows what is queued on `stream` by now.
  DeviceCall(const std::array<Residence, 2>& residences, cu::Stream stream);

  const std::array<Residence, 2>& residences() const noexcept { return residences_; }
  const gpu::Context& context() const noexcept { return context_; }
  bool has_stream_arrived();

  std::optional<IpcCall> ipc;  // while the ranks try that way
  std::string why_not_ipc;     // if this rank is to say

  // Runs a plan in place or through a window. Other ranks see no difference from a call on host
  // memory.
  void start_plan(const Plan& plan, const Call& call, const Group& group, Executor& executor);
  bool advance_plan(Executor& executor, Messenger& messenger);
  bool is_in_place() const noexcept { return leased_.has_value(); }

  // For the averager, whose segments are the window's tiles.
  void open_segments(const Call& call, const Group& group, std::size_t segments,
                     std::size_t segment_bytes);
  Window& window() noexcept { return *window_; }
  // Where the CPU finds a segment of the block that starts at this address.
  std::byte* segment_of(Side side, const std::byte* block, std::size_t segment) const noexcept;

  bool awaits_gpu() const noexcept;
  // For a call that has ended: gives back its pinned memory, its mappings and its leases.
  void release() noexcept;
  // For one that has failed. Afterwards no copy or kernel touches its buffers. Returns the
  // window's memory.
  gpu::PinnedBuffer withdraw() noexcept;

 private:
  std::array<Residence, 2> residences_;
  gpu::Context& context_;
  std::array<gpu::Event, 2> stream_arrivals_;
  Plan plan_;
  bool has_plan_ended_ = false;
  std::size_t segment_bytes_ = 0;
  std::optional<Window> window_;
  std::optional<LeasedBuffers> leased_;
};

}  // namespace ringrun::detail
