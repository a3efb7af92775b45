#include "bindings/mpi/rma/window.hpp"

#include <algorithm>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/datatypes/device_data.hpp"
#include "bindings/mpi/rma/channel.hpp"
#include "bindings/mpi/rma/lock_queue.hpp"
#include "bindings/mpi/rma/service.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::rma {

void FreeBlock::operator()(void* block) const noexcept { ringrun_free(environment.runtime, block); }

Window::Window() = default;

Window::~Window() {
  Runtime& runtime = *environment.runtime;
  const std::lock_guard lock(runtime.loop());
  Service::of(runtime).remove(*this);
  if (exposed_keys) runtime.wiring().verbs()->withdraw_memory(*exposed_keys);
}

std::vector<int> Window::world_ranks_of(std::vector<int> members) const {
  for (int& member : members) member = world_rank_of(member);
  std::ranges::sort(members);
  return members;
}

void Window::refuse_access_epoch() const {
  if (epoch == Epoch::start) {
    fail(MPI_ERR_RMA_SYNC, "an epoch of MPI_Win_start is open; call MPI_Win_complete first");
  }
  if (epoch == Epoch::lock_all) {
    fail(MPI_ERR_RMA_SYNC, "an epoch of MPI_Win_lock_all is open; call MPI_Win_unlock_all first");
  }
  if (locked_targets > 0) {
    fail(MPI_ERR_RMA_SYNC, "an epoch of MPI_Win_lock is open; call MPI_Win_unlock first");
  }
}

void Window::refuse_exposure_epoch() const {
  if (is_exposed) {
    fail(MPI_ERR_RMA_SYNC, "an epoch of MPI_Win_post is open; call MPI_Win_wait first");
  }
}

bool Window::note_memory(const void* memory, MPI_Aint bytes) {
  gpu::Context* const gpu = bytes > 0 ? gpu::locate(memory).context : nullptr;
  if (gpu == nullptr) return false;
  default_stream_of(*gpu).wait();
  const std::lock_guard lock(environment.runtime->loop());
  if (std::ranges::count(gpus, gpu) == 0) gpus.push_back(gpu);
  has_gpu_memory.store(true, std::memory_order_relaxed);
  return true;
}

// Without the engine's lock, so that the progress thread goes on serving the window.
void Window::await_default_streams() const {
  std::unique_lock lock(environment.runtime->loop());
  const std::vector<gpu::Context*> known = gpus;
  lock.unlock();
  for (gpu::Context* const gpu : known) {
    if (gpu->is_alive()) default_stream_of(*gpu).wait();
  }
}

Channel& Window::channel_to(int member) {
  std::atomic<Channel*>& channel = targets[member].channel;
  if (channel.load(std::memory_order_relaxed) == nullptr) {
    channels.push_back(std::make_shared<Channel>(*this, member));
    channel.store(channels.back().get(), std::memory_order_relaxed);
  }
  return *channel.load(std::memory_order_relaxed);
}

void Window::apply_hints(const Hints& given) {
  for (const char* key : {"no_locks", "same_size", "same_disp_unit"}) {
    const std::string* value = given.find(key);
    if (value != nullptr && (*value == "true" || *value == "false")) hints.set(key, *value);
  }
  for (const char* key : {"accumulate_ordering", "accumulate_ops", "mpi_accumulate_granularity",
                          "mpi_assert_memory_alloc_kinds"}) {
    if (const std::string* value = given.find(key)) hints.set(key, *value);
  }
  // An active target answers when it makes its own call.
  if (!is_reached_by_messages || *hints.find("no_locks") == "true") {
    progress.reset();
  } else if (!progress) {
    progress.emplace(*running_runtime());
  }
}

void check_assertion(int assertion, int allowed) {
  if ((assertion & ~allowed) != 0) {
    fail_value(MPI_ERR_ASSERT, "the assertion", assertion, "this call has no such MPI_MODE_ flag");
  }
}

}  // namespace ringrun::detail::mpi::rma
