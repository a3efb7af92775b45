// Runs a communicator's collectives, one after the other in the order of their calls.
#pragma once

#include <array>

#include "collectives/engine/averager.hpp"
#include "collectives/engine/executor.hpp"
#include "collectives/engine/free_check.hpp"
#include "collectives/engine/planner.hpp"
#include "collectives/engine/staging.hpp"

namespace ringrun::detail {

class Communicator final : public Activity {
 public:
  Communicator(Group group, const EngineSettings& settings, Journal& journal);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() override;

  const Group& group() const noexcept { return group_; }
  int rank() const noexcept { return group_.rank; }
  int size() const noexcept { return group_.size(); }

  // Starts the operation if none is before it, and leaves the rest to the messenger's passes.
  // A caller that is going to wait, on a CPU of its own, lets it spin for a moment.
  void submit(Operation& operation, bool may_spin);
  bool advance() override;
  bool is_idle() const noexcept { return operations_.empty(); }

  // What the operation that is running waits for.
  Wait describe_wait() const;

  // For a job that has failed: keeps peers from the buffers of the operation that is running.
  void withdraw_buffers() noexcept;

  // What is left to check once this idle communicator is freed.
  FreedCommunicator remains() const noexcept;

  // These three are for an idle communicator.
  void force_algorithm(std::string_view name) { planner_.force_algorithm(name); }
  std::string_view latest_algorithm() const noexcept { return latest_algorithm_; }
  bool has_used_rendezvous() const noexcept {
    return phase_ == Phase::averaging ? averager_.has_used_rendezvous()
                                      : executor_.has_used_rendezvous();
  }

 private:
  // An operation goes through these in order. It ends with one of the last two, and most have no
  // other.
  enum class Phase : std::uint8_t { catching_up, locating_buffers, running, averaging };

  void begin(const Call& call);
  void locate_buffers(const Call& call);
  bool map_peers_buffers();
  void run(const Call& call, const Plan& plan);
  void finish(const Call& call);

  Group group_;
  Journal& journal_;
  CallLog& log_;
  Planner planner_;
  Executor executor_{group_};
  Staging staging_;
  Averager averager_{group_, planner_, executor_};

  Queue<Operation> operations_;
  const Choice* choice_ = nullptr;
  std::uint64_t digest_ = 0;
  Phase phase_ = Phase::running;
  int unsynchronized_calls_ = 0;
  std::string_view latest_algorithm_ = "none";
  std::vector<std::array<HeapAddress, 2>> heap_addresses_;  // each rank's input and output
  std::vector<std::shared_ptr<const Mapping>>
      views_;                            // of peers' buffers, while a mapped plan runs
  std::span<std::byte> exposed_output_;  // which peers then write
};

}  // namespace ringrun::detail
