// Runs a communicator's collectives, one after the other in the order of their calls.
#pragma once

#include <array>
#include <list>

#include "collectives/engine/agreement.hpp"
#include "collectives/engine/averager.hpp"
#include "collectives/engine/executor.hpp"
#include "collectives/engine/free_check.hpp"
#include "collectives/engine/planner.hpp"
#include "collectives/engine/sparse_call.hpp"
#include "collectives/engine/staging.hpp"

namespace ringrun::detail {

class Communicator final : public Activity {
 public:
  Communicator(Group group, const EngineSettings& settings, Journal& journal);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  const Group& group() const noexcept { return group_; }
  int rank() const noexcept { return group_.rank; }
  int size() const noexcept { return group_.size(); }

  bool takes_packer(const Call& call) const { return planner_.takes_packer(call); }

  // Starts the operation if none is queued before it; the messenger's progress does the rest.
  // `may_spin` is for a caller that will block and has a CPU of its own: it allows a short spin.
  void submit(Operation& operation, bool may_spin);
  // Gives a collective that runs as messages its place among the calls that ranks compare.
  void note_outside_call(Collective collective);
  bool advance() override;
  std::uint64_t collective_context() const noexcept override { return group_.context; }
  bool is_idle() const noexcept { return operations_.empty(); }

  // Any thread may ask, without the engine's lock.
  std::uint64_t calls_begun() const noexcept { return agreement_.call_id().sequence; }

  // What the operation that is running waits for.
  Wait describe_wait() const;

  // For a job that has failed: keeps peers from the buffers of the operation that is running.
  void withdraw_buffers() noexcept;

  // Gives up its operations for good, and marks them done. Any later one is only queued, until this
  // is called again. A frame that is already under way may still read or write their buffers.
  void abandon();
  bool is_abandoned() const noexcept { return operations_.front() == &barricade_; }

  // For a job that goes on: ends its operations and all later ones with this in place of a result.
  // They end once no link and no peer uses their buffers. No pass may be under way, unless it is
  // idle. Only a revocation replaces an earlier reason.
  void interrupt(Interruption why);
  // Any thread may ask, without the engine's lock.
  Interruption interruption() const noexcept {
    return interruption_.load(std::memory_order_relaxed);
  }
  // Whether it has nothing left to do, and so may be destroyed.
  bool is_at_rest() const noexcept {
    return is_idle() || (interruption() && !retreat_.is_started && !may_have_loose_frames_);
  }

  // What is left to check once this idle communicator is freed.
  FreedCommunicator as_freed() const noexcept;

  // These three are for an idle communicator.
  void force_algorithm(std::string_view name) { planner_.force_algorithm(name); }
  std::string_view latest_algorithm() const noexcept { return latest_algorithm_; }
  bool has_used_rendezvous() const noexcept {
    if (phase_ == Phase::averaging) return averager_.has_used_rendezvous();
    return phase_ == Phase::running && executor_.has_used_rendezvous();
  }

 private:
  // In order. Most operations skip the first three, and each ends with one of the last three.
  enum class Phase : std::uint8_t {
    awaiting_stream,
    locating_buffers,
    comparing_counts,
    running_short,
    running,
    averaging
  };
  struct DeviceState;

  // An outside call that waits for the operations before it to be logged.
  struct QueuedNote final : LocalTask {
    QueuedNote(Agreement& owner, const Call& call) : agreement(owner), operation{call, this} {}
    void run() noexcept override {
      agreement.note(operation.call.collective, operation.call.spelling.function);
    }

    Agreement& agreement;
    Operation operation;
  };

  // Takes this communicator's place among the activities once it is interrupted.
  struct Retreat final : Activity {
    explicit Retreat(Communicator& owner) : communicator(owner) {}
    bool advance() override { return is_started = !communicator.retreat(); }

    Communicator& communicator;
    bool is_started = false;
  };

  // In communicator_interruption.cpp.
  void queue_behind(Operation& operation);
  void start_retreat();
  bool retreat();
  std::vector<int> ranks_using_buffers() const;

  void enqueue(Operation& operation, int spins);
  void take_over(Operation& operation);
  void begin(const Call& call);
  void announce(const Call& call);
  void start_plan(const Call& call);
  void locate_buffers(const Call& call);
  bool map_peers_buffers();
  void run(const Call& call, const Plan& plan);
  void start_in_stages(const Call& call, const Plan& plan);
  void start_executor(const Call& call, const Plan& plan);
  void resume_sparse_call(const Call& call);
  void finish(const Call& call);
  Wait describe_wait_for(std::vector<int> peers) const;

  // In communicator_device.cpp.
  bool advance_on_device();
  bool advance_phase_on_device(const Call& call);
  void copy_own_block(const Call& call);
  void try_ipc(const Call& call);
  void log_device_path(const Call& call, std::string_view path);
  void finish_on_device(const Call& call);
  void withdraw_from_device() noexcept;
  Wait describe_wait_on_device() const;

  Group group_;
  const EngineSettings& settings_;
  Agreement agreement_;
  Planner planner_;
  Executor executor_{group_, agreement_};
  Staging staging_;
  Averager averager_{group_, planner_, executor_};
  std::unique_ptr<SparseCall> sparse_;  // made on first use

  Queue<Operation> operations_;
  bool may_have_loose_frames_ = false;  // since abandon() waits for none
  Operation barricade_;                 // heads the queue once it is abandoned or interrupted
  std::atomic<Interruption> interruption_{};
  Retreat retreat_{*this};
  std::list<QueuedNote> notes_;
  const Choice* choice_ = nullptr;
  Phase phase_ = Phase::running;
  std::string_view latest_algorithm_ = "none";
  std::vector<std::array<HeapAddress, 2>> heap_addresses_;  // each rank's input and output
  // While a mapped plan runs: the peers' buffers, and this rank's output, which the peers write.
  std::vector<std::shared_ptr<const Mapping>> views_;
  std::span<std::byte> exposed_output_;

  DeviceCall* device_ = nullptr;  // of the operation that is running
  std::shared_ptr<DeviceState> device_state_;
  std::atomic<std::uint64_t> unread_ipc_step_{0};
  std::atomic<std::uint64_t>* ipc_step_;  // on the board, if the ranks could use CUDA IPC
};

}  // namespace ringrun::detail
