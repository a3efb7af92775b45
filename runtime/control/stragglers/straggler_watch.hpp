// Keeps the ranks' accounts, and names those that lag round after round. It does no I/O and reads
// no clock.
//
// A round must be at least as long as a step of the program, which is unknown. So there are several
// scales, each with rounds twice as long as the last.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/control/diagnosis/job_view.hpp"
#include "runtime/control/stragglers/accounts.hpp"
#include "runtime/control/stragglers/comparison.hpp"

namespace ringrun::detail::control {

struct Stragglers {
  std::vector<int> ranks;
  double kept_waiting_seconds = 0;
  double seconds = 0;  // in which they did so

  std::string describe(const JobView& job) const;
};

class StragglerWatch {
 public:
  explicit StragglerWatch(int size);

  void started(int rank, double now_seconds) { ledgers_[rank].started_at = now_seconds; }
  void ended(int rank, double now_seconds) { ledgers_[rank].ended_at = now_seconds; }
  // Returns ranks to warn of, each only once.
  std::optional<Stragglers> take(int rank, const Timesheet& sheet);

  Accounts accounts(const JobView& job, double now_seconds) const;
  // Where the rank made most of its collective calls, in the last period that had any.
  Party busiest_communicator(int rank) const { return ledgers_[rank].busiest_communicator; }

 private:
  struct Ledger {
    std::optional<double> started_at, ended_at;
    double waited_seconds = 0;
    double kept_waiting_seconds = 0;
    Party busiest_communicator = kWorldParty;
  };
  // A rank's rounds since its score was last 0.
  struct Streak {
    int score = 0;
    int periods = 0;
    int periods_in_call = 0;
    double seconds = 0;
    double kept_waiting_seconds = 0;
  };
  struct Record {
    Streak streak;
    int broken_streaks = 0;
    std::uint64_t lags = 0;  // a bit for each round that counted, the latest lowest
  };
  struct Scale {
    std::vector<Timesheet> round;  // by rank
    std::vector<Record> records;
    bool is_half_over = false;
  };

  std::optional<Stragglers> end_rounds();
  static void score(Scale& scale, const std::vector<Lag>& lags);
  std::optional<Stragglers> judge(const Scale& scale, const std::vector<Lag>& lags);

  std::vector<Ledger> ledgers_;
  std::vector<Scale> scales_;  // made with the first timesheet
  int ranks_heard_ = 0;        // in the present round
  std::set<int> named_;
  int warnings_ = 0;
};

}  // namespace ringrun::detail::control
