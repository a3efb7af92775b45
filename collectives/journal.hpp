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

// A call that has gone to sleep, or the tests of a thread that does nothing else.
struct Wait {
  using TimePoint = std::chrono::steady_clock::time_point;
  static constexpr TimePoint kNotQuiet = TimePoint::max();
  // After this long without a renewal, the thread has stopped polling.
  static constexpr std::chrono::milliseconds kPollLifetime{1250};

  TimePoint since;  // when the rank last got anywhere by itself, or with one of `peers`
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

  TimePoint quiet_since{};               // when traffic with other ranks ended, if after `since`
  std::optional<TimePoint> polled_at{};  // when its thread was last found to do nothing but test
  bool naps = false;                     // that thread also sleeps between its tests
  bool takes_frames = false;             // the rank reads its links meanwhile
  int thread = 0;                        // the journal fills this in
  bool has_other_threads = false;        // and the control thread this: they could make calls
};

// What a link between hosts has carried, in a unit that is the same at both its ends.
struct LinkTraffic {
  int peer = 0;
  std::uint64_t sent = 0;  // 1 while it is being dialled
  std::uint64_t received = 0;
  bool needs_sender = false;  // what was sent may not arrive until the sender's next call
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
  // "MPI_Win_lock (lock held by rank 2)". Each thread has a wait of its own.
  void set_wait(std::optional<Wait> wait);
  // Shows this thread's wait, if it has one, under the journal's lock.
  void amend_wait(const std::function<void(Wait&)>& amend);
  // Lets `other` end this thread's wait too, and then shows that if it has more peers than before.
  void widen_wait(Wait other, const std::function<void(const Wait&)>& on_more_peers);

  // A control thread begins a round at each heartbeat. Calls that neither end nor sleep look at
  // themselves once in each, and so need no clock.
  static std::uint32_t round() noexcept { return round_.load(std::memory_order_relaxed); }
  static void begin_round() noexcept { round_.fetch_add(1, std::memory_order_relaxed); }

  // The program may call from several threads at once.
  void allow_threads() noexcept { allows_threads_.store(true); }
  bool allows_threads() const noexcept { return allows_threads_.load(); }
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
  std::vector<Wait> waits() const;
  std::optional<CallId> mismatch() const;

 private:
  void put_names_in(Wait& wait) const;
  void name_outsiders_in(Wait& wait) const;

  static inline std::atomic<std::uint32_t> round_{0};

  mutable std::mutex mutex_;
  std::list<CallLog> logs_;
  std::list<CallLog> closed_logs_;
  std::list<CallLog> released_logs_;
  // By context, for the logs that are not released.
  std::unordered_map<std::uint64_t, std::list<CallLog>::iterator> positions_;
  std::unordered_set<std::uint64_t> abandoned_contexts_;
  std::vector<Wait> waits_;
  std::optional<CallId> mismatch_;
  std::atomic<bool> uses_mpi_names_{false};
  std::atomic<bool> is_finalize_patient_{false};
  std::atomic<bool> allows_threads_{false};
  std::unordered_map<int, std::string> outsider_names_;
  std::atomic<int> first_outsider_{INT32_MAX};
};

}  // namespace ringrun::detail
