// Windows. An origin reaches each target in one of three ways: by loads and stores if it has mapped
// the target's memory, by RDMA if the target has exposed it, and else by active messages.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "base/mapping.hpp"
#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/rma/attached.hpp"
#include "bindings/mpi/rma/control.hpp"
#include "gpu/memory.hpp"
#include "runtime/progress_thread.hpp"
#include "transport/verbs/remote_access.hpp"

namespace ringrun::detail::mpi::rma {

class Channel;
class LockQueue;

// This rank's access epoch, other than by MPI_Win_lock. The last two are open to every target.
enum class Epoch : std::uint8_t { none, start, fence, lock_all };

// This rank's access to one target. `open` is with no lock.
enum class TargetAccess : std::uint8_t { closed, open, shared_lock, exclusive_lock };

// What this rank knows of a member. Threads may access and lock different targets at once. They
// order nothing by the atomic fields, which can therefore be relaxed.
struct Target {
  std::byte* base = nullptr;       // in this process, if it is mapped here
  std::uint64_t mapped_bytes = 0;  // that operations load and store: all, or none
  std::uint64_t disp_unit = 1;
  Control* control = nullptr;               // null unless it is mapped here
  std::atomic<Channel*> channel = nullptr;  // made on first use, under the engine's lock
  std::atomic<TargetAccess> access = TargetAccess::closed;
  MPI_Aint bytes = 0;
};

// The part of a member's memory that its RDMA device serves.
struct Exposure {
  std::uint64_t base_address = 0;
  ByteRange offsets{0, 0};
  RemoteKeys keys{};
};

struct FreeBlock {
  void operator()(void* block) const noexcept;
};
using Block = std::unique_ptr<void, FreeBlock>;

struct Window : ObjectWithErrorHandler<Kind::window> {
  // The short paths read these.
  std::unique_ptr<Target[]> targets;
  int size = 0;
  int rank = 0;
  int world_rank = 0;
  std::atomic<Epoch> epoch = Epoch::none;
  std::atomic<int> locked_targets = 0;  // by MPI_Win_lock
  std::atomic<std::uint32_t> calls_without_progress = 0;

  std::atomic<bool> has_gpu_memory = false;  // in this rank's part, now or earlier

  Ref<Comm> comm;  // its own
  std::uint64_t context = 0;
  int flavor = 0;
  std::byte* base = nullptr;

  bool takes_locks_on_use = false;  // in this epoch of MPI_Win_lock_all, of targets on other hosts
  bool is_exposed = false;          // by MPI_Win_post
  std::vector<int> started_targets;
  std::vector<int> awaited_targets;  // that have yet to post
  std::vector<int> awaited_origins;  // that have yet to complete

  Attributes attributes{Kind::window};
  std::vector<std::pair<int, AttributeValue>> predefined_attributes;
  Hints hints;
  std::string name;

  std::vector<int> ranks_by_world_rank;
  std::vector<int> local_ranks;     // of the members that share memory with this one, on their host
  std::vector<Exposure> exposures;  // by rank, or none if no member is reached by verbs
  Block own_control;
  Block own_memory;
  std::vector<std::shared_ptr<const Mapping>> views;
  std::optional<RemoteKeys> exposed_keys;
  bool is_reached_by_messages = false;
  std::optional<ProgressHold> progress;

  // These are under the engine's lock.
  AttachedMemory attached;
  std::vector<gpu::Context*> gpus;                 // on which this rank's part has had memory
  std::vector<std::shared_ptr<Channel>> channels;  // a request may outlive the window
  std::unique_ptr<LockQueue> lock_queue;

  Window();
  ~Window();

  Control& control() const { return *targets[rank].control; }
  bool is_dynamic() const { return flavor == MPI_WIN_FLAVOR_DYNAMIC; }
  int world_rank_of(int member) const { return ringrun_world_rank(comm->native, member); }
  std::vector<int> world_ranks_of(std::vector<int> members) const;

  bool is_open_to(const Target& target) const {
    return epoch.load(std::memory_order_relaxed) >= Epoch::fence ||
           target.access.load(std::memory_order_relaxed) != TargetAccess::closed;
  }
  bool is_in_passive_epoch() const {
    return epoch.load(std::memory_order_relaxed) == Epoch::lock_all ||
           locked_targets.load(std::memory_order_relaxed) > 0;
  }
  // These fail with MPI_ERR_RMA_SYNC if such an epoch is open, other than by a fence.
  void refuse_access_epoch() const;
  void refuse_exposure_epoch() const;

  // For memory that joins this rank's part. Returns whether it is on a GPU.
  bool note_memory(const void* memory, MPI_Aint bytes);
  gpu::Allocation allocation_at(const std::byte* place) const {
    return has_gpu_memory.load(std::memory_order_relaxed) ? gpu::locate(place) : gpu::Allocation{};
  }
  // Before this rank lets others at its part: what the program has queued on the default streams
  // of its GPUs counts as its loads and stores.
  void await_gpu_work() const {
    if (has_gpu_memory.load(std::memory_order_relaxed)) [[unlikely]] {
      await_default_streams();
    }
  }
  void await_default_streams() const;

  // Under the engine's lock.
  Channel& channel_to(int member);

  // Takes the hints that it knows, and keeps a progress thread if they and the members call for
  // one.
  void apply_hints(const Hints& given);
};

inline Window& window_of(MPI_Win handle) { return object_of<Window>(handle); }

inline Target& checked_target(const Window& window, int rank) {
  if (static_cast<unsigned>(rank) >= static_cast<unsigned>(window.size)) [[unlikely]] {
    fail_rank(MPI_ERR_RANK, "the target's rank", rank, window.size);
  }
  return window.targets[rank];
}

void check_assertion(int assertion, int allowed);

}  // namespace ringrun::detail::mpi::rma
