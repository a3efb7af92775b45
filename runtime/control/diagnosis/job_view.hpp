// What the coordinator knows of a job, and the words in which it names the parts.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/journal.hpp"
#include "runtime/control/diagnosis/rank_set.hpp"

namespace ringrun::detail::control {

// A CallRecord as the coordinator receives it, with its own copies of the names.
struct ReportedCall {
  std::uint64_t sequence = 0;
  std::uint64_t signature = 0;
  Collective collective = Collective::barrier;
  DataType type = DataType::u8;
  bool uneven = false;
  int root = 0;
  std::uint64_t count = 0;
  std::string op;
  std::string element_name{};  // empty unless the caller gave one
  std::string function{};      // likewise
  std::uint64_t digest = 0;

  // One that ran as messages has only its kind: see Agreement::note.
  bool has_arguments() const { return type != DataType::custom || !op.empty(); }
};

// What a survey asks for beyond the latest calls: up to kHistoryCalls calls on one communicator,
// `stride` apart, which end at `last`.
struct Probe {
  std::uint64_t context = kWorldContext;
  std::uint64_t last = 0;  // 0 for none
  std::uint64_t stride = 1;
  bool wants_links = false;

  std::vector<std::uint64_t> sequences() const;  // rising
};

// One rank's calls on one communicator.
struct History {
  std::uint64_t begun = 0;
  std::uint64_t ended = 0;
  bool closed = false;
  std::vector<ReportedCall> recent;  // oldest first
  std::vector<ReportedCall> probed{};
  std::uint64_t outsiders = 0;  // members from other worlds, which no membership lists

  const ReportedCall* find(std::uint64_t sequence) const;
};

// A rank's histories, by context. Ranks that made the same calls share one copy, until it changes.
class Histories {
 public:
  History& operator[](std::uint64_t context);
  const History* find(std::uint64_t context) const;

 private:
  std::shared_ptr<std::map<std::uint64_t, History>> by_context_;
};

struct ReportedWait {
  double seconds = 0;
  std::string call;
  std::uint64_t context = 0;
  bool collective = false;
  RankSet peers;
  bool any_peer = false;
  std::uint64_t sequence = 0;
  std::string outsiders{};
  double masked_seconds = 0;  // the first part of `seconds`, in which it had other traffic
  bool takes_frames = false;
  bool has_other_threads = false;
  int thread = 0;
};

inline constexpr std::size_t kMostReportedLinks = 128;

// A rank's answer to a survey.
struct Snapshot {
  std::optional<ReportedWait> waiting;
  Histories histories;
  bool finalizing = false;           // it had called finalize, so no call will follow these
  std::vector<LinkTraffic> links{};  // by rising peer; all of them, if fewer than the most
};

// A thread's calls, the innermost first. A line in parentheses says why some or all are missing.
using Stack = std::vector<std::string>;

// World ranks by context.
using Memberships = std::map<std::uint64_t, std::vector<int>>;

enum class Phase { outside, joining, running, finalizing, finalized };

struct RankView {
  std::string host;
  int pid = 0;
  Phase phase = Phase::outside;
  int child_pid = 0;                 // the daemon's child; differs from `pid` under a wrapper
  bool sent_leave = false;           // it sent "leave", so its process may live on
  std::optional<int> wait_status;    // once the process has ended
  bool left = false;                 // its channel closed before it had finalized
  int stop_signal = 0;               // while it is stopped
  double phase_seconds = 0;          // how long it has been joining or finalizing
  std::optional<Snapshot> snapshot;  // if it answered the latest survey
  bool is_patient = false;
  bool is_written_off = false;  // the job goes on without it
  Stack crash_stack{};
  std::string cause_of_death{};  // as its daemon found it: "the OOM killer took it"

  // Its wait in finalize is no stall, however long it lasts.
  bool waits_patiently() const { return phase == Phase::finalizing && is_patient; }
  bool joined() const { return phase != Phase::outside && phase != Phase::finalized; }
  bool can_answer() const { return joined() && !left && !wait_status && stop_signal == 0; }
  const History* history(std::uint64_t context) const;
};

struct JobView {
  std::vector<RankView> ranks;
  Memberships members;
  bool uses_mpi_names = false;

  int size() const { return static_cast<int>(ranks.size()); }

  template <typename Predicate>
  std::vector<int> select(Predicate wanted) const {
    std::vector<int> selected;
    for (int rank = 0; rank < size(); ++rank) {
      if (wanted(ranks[rank])) selected.push_back(rank);
    }
    return selected;
  }

  std::vector<int> ranks_on(const std::string& host) const;

  std::string name_process(int rank) const;                         // "rank 2 (h2, pid 4711)"
  std::string name_ranks(const std::vector<int>& which) const;      // "ranks 1-2 (h1, h2)"
  std::string name_host(const std::string& host) const;             // "host h2 (ranks 2-3)"
  std::string name_processes(const std::vector<int>& which) const;  // with the pid, if it is one
  // "all_reduce #7", followed outside the world communicator by " on the communicator of ranks
  // 0-1".
  std::string name_call(std::uint64_t context, const ReportedCall& call) const;
  std::string name_communicator(std::uint64_t context) const;
  std::string name_collective(const ReportedCall& call) const;  // "all_gather_v", "MPI_Allgatherv"
  std::string name_function(const ReportedCall& call) const;    // the one that the program called
  const char* name_init() const { return uses_mpi_names ? "MPI_Init" : "init"; }
  const char* name_finalize() const { return uses_mpi_names ? "MPI_Finalize" : "finalize"; }
  const char* name_free() const { return uses_mpi_names ? "MPI_Comm_free" : "comm_free"; }
};

std::string format_duration(double seconds);  // "0.5 s", "30 s"

// The singular or the plural form of a verb whose subject is `ranks`.
inline const char* verb_for(const std::vector<int>& ranks, const char* one, const char* many) {
  return ranks.size() == 1 ? one : many;
}

inline constexpr std::size_t kMostShownLines = 16;

// Each line indented, after a line break. Lines past `most` are only counted.
std::string indent_lines(const std::vector<std::string>& lines, std::size_t most = kMostShownLines);

}  // namespace ringrun::detail::control
