// A rank's runtime: it joins a job, owns the communicators, requests and memory, and leaves.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "collectives/engine/communicator.hpp"
#include "gpu/cuda_abi.hpp"
#include "runtime/progress_thread.hpp"
#include "runtime/recovery.hpp"
#include "runtime/requests.hpp"
#include "runtime/wiring/wiring.hpp"

struct ringrun_comm {
  ringrun_comm(ringrun_runtime& owner, ringrun::detail::Group group,
               const ringrun::detail::EngineSettings& settings, ringrun::detail::Journal& journal)
      : runtime(owner), engine(std::move(group), settings, journal) {}

  ringrun_runtime& runtime;
  ringrun::detail::Communicator engine;
  std::string transports;  // between this rank and the others, as in "shm+tcp"
  bool spans_worlds = false;
  bool is_disconnected = false;  // its members of other worlds may now end as they like
  bool has_ended_waits = false;  // see ringrun_private_end_waits
  std::list<ringrun_comm>::iterator position;    // in its runtime's list
  const char* element_name = nullptr;            // for its next collectives: see Call
  ringrun::detail::cu::Stream stream = nullptr;  // calls on device memory follow its work
  ringrun::detail::Troubles troubles;
};

namespace ringrun::detail {

class OtherWorlds;

// Identifies a new communicator. Its first rank chooses this for all.
struct ContextId {
  std::uint64_t context = 0;
  std::uint64_t may_have_boards = 0;  // as wide as it is, so that no padding is sent
};

class Runtime {
 public:
  Runtime(bool threaded, bool has_progress_thread, const StoreBootstrap* bootstrap);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  // Runs `work` under the engine's lock. An exception from it fails the job and is replaced by the
  // job's verdict, so check arguments beforehand. Only Interrupted passes as it is.
  template <typename Work>
  void with_engine(Work work) {
    if (is_forked_copy()) refuse_forked_copy();
    const std::lock_guard lock(*loop_);
    if (loop_->is_reentered()) refuse_call_in_operator();
    try {
      if (wiring_.has_failed()) fail_job();
      work();
    } catch (const Interrupted&) {
      throw;
    } catch (...) {
      fail_job();
    }
  }

  // Whether this thread is in a user's operator that the engine has called.
  bool is_in_operator() {
    if (is_forked_copy()) return false;
    const std::lock_guard lock(*loop_);
    return loop_->is_reentered();
  }
  [[noreturn]] static void refuse_call_in_operator();

  // Ends the sleep of a thread that waits. It needs no lock.
  void wake_waiters() const noexcept { alarm_.ring(); }

  // Has the next pass run the task. It needs no lock.
  void post(std::function<void()> task) { wiring_.post(std::move(task)); }

  // Ends the job, and with that every wait. It needs no lock.
  void report_failure(const Error& error) noexcept { wiring_.job_failed(session_->report(error)); }

  // These need the engine's lock.
  Messenger& messenger() noexcept { return *messenger_; }
  WaitLoop& loop() noexcept { return *loop_; }
  Journal& journal() noexcept { return journal_; }
  RequestPool& requests() noexcept { return requests_; }
  Recovery& recovery() noexcept { return recovery_; }
  void note_new_request() {
    if (progress_thread_) progress_thread_->wake();
  }
  ContextId propose_context_id();
  ringrun_comm& add_communicator(const ContextId& context_id, std::vector<int> world_ranks);
  void free_communicator(ringrun_comm& comm);
  OtherWorlds& other_worlds();  // made on first use
  bool is_connected_to(int outsider) const;

  ringrun_comm& world() noexcept { return communicators_.front(); }
  const Options& options() const noexcept { return options_; }
  void mute_choice_warnings() noexcept { settings_.warn = nullptr; }
  const Wiring& wiring() const noexcept { return wiring_; }
  Session& session() noexcept { return *session_; }
  bool is_forked_copy() const noexcept { return forks_ != forks_at_start_; }

  // In memory.cpp. Their errors leave the job usable.
  void* allocate(std::size_t bytes, std::size_t alignment_bytes);
  bool free(void* memory);  // false if it is no block of this runtime
  void register_memory(void* memory, std::size_t bytes);
  void deregister_memory(void* memory);

  void finalize();

 private:
  friend class ProgressHold;

  void start(bool threaded);
  void load_settings();
  void add_board(Group& group);
  SharedHeap& heap() noexcept {
    return wiring_.shm() != nullptr ? wiring_.shm()->heap() : *private_heap_;
  }
  void withdraw_buffers() noexcept;
  [[noreturn]] void fail_job();
  [[noreturn]] static void refuse_forked_copy();

  static inline unsigned forks_ = 0;  // raised in the child of each fork
  unsigned forks_at_start_ = forks_;
  Options options_;
  EngineSettings settings_;
  Journal journal_;
  Alarm alarm_;
  SharedHeap::Owner private_heap_ = SharedHeap::create(nullptr);
  Wiring wiring_{options_, alarm_};
  std::unique_ptr<Session> session_;
  std::unique_ptr<OtherWorlds> other_worlds_;
  RequestPool requests_;
  std::optional<Messenger> messenger_;
  std::optional<WaitLoop> loop_;
  std::optional<FreeCheck> free_check_;
  std::optional<BankPool> banks_;  // if this rank shares memory
  std::list<ringrun_comm> communicators_;
  Recovery recovery_{*this, communicators_};
  std::vector<ringrun_comm*> freed_communicators_;  // destroyed once they are idle
  std::size_t frees_since_sweep_ = 0;
  std::uint32_t context_ids_proposed_ = 0;
  std::multimap<const void*, std::size_t> registrations_;
  std::unique_ptr<ProgressThread> progress_thread_;
};

// The exception in flight as an Error.
Error current_error() noexcept;

}  // namespace ringrun::detail

struct ringrun_runtime : ringrun::detail::Runtime {
  using Runtime::Runtime;
};
