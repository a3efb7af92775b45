// A rank's record of its calls: the engine writes it, and the control thread reads it for
// diagnosis.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/error.hpp"
#include "collectives/call_log.hpp"

namespace ringrun::detail {

inline constexpr std::uint64_t kWorldContext = 1;

// One collective call of a job.
struct CallId {
  std::uint64_t context = 0;  // the same on all members of a communicator, and unique in the job
  std::uint64_t sequence = 0;

  friend bool operator==(const CallId&, const CallId&) = default;
};

// A call that has gone to sleep.
struct Wait {
  std::chrono::steady_clock::time_point since;  // when anything last moved
  // "all_reduce #7", "recv from rank 2 with tag 5", "lock held by rank 2"
  std::string call;
  std::uint64_t context = 0;
  // Ranks in one collective wait together, and not for each other. It is known by its context
  // and `sequence`, or if that is 0, by `call`.
  bool collective = false;
  std::vector<int> peers;  // the world ranks that must send, or make room for a send
  bool any_peer = false;   // one of them will do
  std::uint64_t sequence = 0;
  std::string outsiders{};  // whom it awaits that is no rank of this world: "a client"
};

class Journal {
 public:
  CallLog& open(std::uint64_t context, std::vector<int> members);
  // A closed log is still reported. Of the logs that are also released, only the latest few are.
  void close(const CallLog& log);
  void release(std::uint64_t context);
  // Hides an open log from visit(), so that its calls are no longer compared with other ranks'.
  void abandon(std::uint64_t context);
  // On the thread that waits, whose CallName goes into the text: "MPI_Recv from rank 2 with tag 5",
  // "MPI_Win_lock (lock held by rank 2)".
  void set_wait(std::optional<Wait> wait);
  // This rank has found that another's calls differ from its own, at `call` or before it.
  void note_mismatch(const CallId& call);

  // For an MPI program, before its first collective. Verdicts then use MPI's names, and the types
  // of a reduction may differ between ranks where that cannot change its result.
  void use_mpi_names() noexcept { uses_mpi_names_.store(true, std::memory_order_relaxed); }
  bool uses_mpi_names() const noexcept { return uses_mpi_names_.load(std::memory_order_relaxed); }

  // This rank's wait in finalize is then no stall: the others may work on as long as they like.
  void make_finalize_patient() noexcept { is_finalize_patient_.store(true); }
  bool is_finalize_patient() const noexcept { return is_finalize_patient_.load(); }

  // Processes of other worlds have numbers from the world's size up, which only this rank knows.
  // set_wait() puts their names in place of the numbers, and so does this for an error's culprit.
  Error with_outsider_named(const Error& error) const;
  void name_outsider(int process, std::string name);
  bool is_outsider(int process) const noexcept { return process >= first_outsider_.load(); }

  // Shows each log, oldest first, under the journal's lock. `closed` is for a freed communicator.
  void visit(const std::function<void(const CallLog& log, bool closed)>& visitor) const;
  // The world ranks of a communicator, in its order. Empty once its log is released.
  std::vector<int> members(std::uint64_t context) const;
  std::optional<Wait> wait() const;
  std::optional<CallId> mismatch() const;

 private:
  void name_outsiders_in(Wait& wait) const;

  mutable std::mutex mutex_;
  std::list<CallLog> logs_;
  std::list<CallLog> closed_logs_;
  std::list<CallLog> released_logs_;
  // By context, for the logs that are not released.
  std::unordered_map<std::uint64_t, std::list<CallLog>::iterator> positions_;
  std::unordered_set<std::uint64_t> abandoned_contexts_;
  std::optional<Wait> wait_;
  std::optional<CallId> mismatch_;
  std::atomic<bool> uses_mpi_names_{false};
  std::atomic<bool> is_finalize_patient_{false};
  std::unordered_map<int, std::string> outsider_names_;
  std::atomic<int> first_outsider_{INT32_MAX};
};

}  // namespace ringrun::detail
