// A call on device memory. It waits for the program's stream, tries CUDA IPC, and failing that runs
// the same plan as a call on host memory, in place or through a window. So ranks may differ in
// their memory.
#include <fmt/format.h>

#include <set>

#include "collectives/engine/communicator.hpp"
#include "collectives/engine/device/device_call.hpp"
#include "gpu/pipeline.hpp"

namespace ringrun::detail {

struct Communicator::DeviceState {
  gpu::IpcImporter importer;
  std::set<std::string> logged;
  gpu::PinnedBuffer abandoned_window;  // a frame that is under way may still use it
};

[[gnu::noinline]] bool Communicator::advance_on_device() {
  const bool has_ended = advance_phase_on_device(operations_.front()->call);
  // Nothing wakes this rank for the GPU, nor for a rank that begins the call on host memory.
  if (!has_ended && (phase_ == Phase::awaiting_stream || device_->ipc || device_->awaits_gpu()))
    group_.messenger->poll_again_soon();
  return has_ended;
}

// Returns true where the executor would for a call on host memory.
bool Communicator::advance_phase_on_device(const Call& call) {
  if (phase_ == Phase::awaiting_stream) {
    if (!device_->has_stream_arrived()) return false;
    group_.messenger->note_movement();
    if (!device_state_) device_state_ = std::make_shared<DeviceState>();
    choice_ = &planner_.choose(call);
    agreement_.begin(call, choice_->plan);
    phase_ = Phase::running;
    if (size() == 1 && call.packer == nullptr && choice_->imported == nullptr) {
      copy_own_block(call);
      return true;
    }
    try_ipc(call);
  }
  if (std::optional<IpcCall>& ipc = device_->ipc) {
    const IpcCall::Outcome outcome = ipc->advance();
    if (outcome == IpcCall::Outcome::pending) return false;
    if (outcome == IpcCall::Outcome::done) {
      latest_algorithm_ = "cuda_ipc";
      if (rank() == 0 && settings_.log_choice) {
        log_device_path(call, fmt::format("uses CUDA IPC, with kernels on {} GPU{}", ipc->gpus(),
                                          ipc->gpus() == 1 ? "" : "s"));
      }
      return true;
    }
    device_->why_not_ipc = ipc->why_declined();
    ipc.reset();
    group_.board->end_reaching();
    start_plan(call);
  }
  if (phase_ == Phase::running) return device_->advance_plan(executor_, *group_.messenger);
  if (phase_ == Phase::averaging && device_->window().advance()) group_.messenger->note_movement();
  return executor_.advance();
}

void Communicator::copy_own_block(const Call& call) {
  const CallBuffers buffers(call, 0, 1);
  latest_algorithm_ = choice_->plan.algorithm;
  if (!call.has_output(0)) return;
  const std::span output = buffers.block(kOutputSide, 0);
  gpu::copy_and_wait(output.data(), buffers.block(kInputSide, 0).data(), output.size());
}

// All ranks find the same obstacle here, or none.
void Communicator::try_ipc(const Call& call) {
  std::string_view obstacle;
  if (group_.heap == nullptr) {
    obstacle = "its ranks do not all share memory";
  } else if (size() > Board::kMostIpcMembers) {
    obstacle = "it has too many ranks for the kernels";
  } else if (choice_->imported != nullptr || planner_.is_algorithm_forced() ||
             settings_.prefers_links) {
    obstacle = "a schedule, algorithm or protocol was asked for";
  } else if (!group_.board->begin_reaching()) {
    obstacle = "the communicator is interrupted";
  } else {
    return device_->ipc.emplace(call, group_, agreement_, device_state_->importer)
        .offer(device_->residences());
  }
  if (rank() == 0 && settings_.log_choice) device_->why_not_ipc = obstacle;
  start_plan(call);
}

void Communicator::log_device_path(const Call& call, std::string_view path) {
  const auto [line, is_new] = device_state_->logged.insert(
      fmt::format("{} on the device memory of rank {} {}", name_of(call.collective),
                  group_.world_ranks[rank()], path));
  if (is_new) settings_.log_choice(*line);
}

[[gnu::noinline]] void Communicator::finish_on_device(const Call& call) {
  if (settings_.log_choice && !device_->why_not_ipc.empty()) {
    log_device_path(call, device_->is_in_place()
                              ? "goes by RDMA in place, through dma-buf"
                              : "goes through pinned host memory, since " + device_->why_not_ipc);
  }
  if (call.final_output != nullptr)
    gpu::copy_and_wait(call.final_output, call.output, call.count * call.element_bytes());
  if (group_.board) group_.board->end_reaching();
  std::exchange(device_, nullptr)->release();
}

void Communicator::withdraw_from_device() noexcept {
  gpu::PinnedBuffer window = std::exchange(device_, nullptr)->withdraw();
  if (device_state_) device_state_->abandoned_window = std::move(window);
}

// A rank that waits for its GPU stands apart from the collective, so that verdicts lead to it.
Wait Communicator::describe_wait_on_device() const {
  const std::string& gpu = device_->context().name();
  if (phase_ == Phase::awaiting_stream) {
    return {.call = std::string(name_of(operations_.front()->call.collective)),
            .context = group_.context,
            .outsiders = "earlier work in its stream on " + gpu};
  }
  if (device_->awaits_gpu())
    return {.call = agreement_.call_name(), .context = group_.context, .outsiders = gpu};
  return describe_wait_for(device_->ipc ? device_->ipc->awaited_ranks()
                                        : executor_.awaited_ranks());
}

}  // namespace ringrun::detail
