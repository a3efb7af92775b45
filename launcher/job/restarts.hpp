// What a job carries from one attempt to the next, and where the next one runs. It does no I/O.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "launcher/job/job.hpp"

namespace ringrun::detail {

// What befell a host, from least to worst.
enum class HostTrouble { none, blamed, lost, not_started };

// What one world leaves for the next attempt to deal with.
struct Aftermath {
  std::map<int, HostTrouble> troubles;  // by index into Placement::hosts
  DaemonNames lost_daemons;
  bool has_started_ranks = false;
};

class Restarts {
 public:
  struct Announcement {
    std::string notice;
    std::chrono::seconds pause{0};  // before the attempt starts
  };

  // `job_id` names the job through all its attempts.
  Restarts(const LaunchOptions& options, Job job, std::uint64_t job_id);

  const Job& job() const noexcept { return job_; }  // as the present attempt runs it
  int count() const noexcept { return count_; }
  bool is_one_left() const noexcept { return count_ < options_.max_restarts; }

  // Tells a world which attempt it belongs to.
  void introduce(Job& world) const;
  void note(const Aftermath& aftermath);
  // Moves on to the next attempt, with spares in the place of the hosts that had trouble.
  Announcement advance();

 private:
  struct Spare {
    Host host;
    HostTrouble trouble =
        HostTrouble::none;  // the reason why it was replaced, if it once had ranks
  };

  std::vector<Spare>::iterator find_spare(HostTrouble trouble, int ranks);

  const LaunchOptions& options_;
  Job job_;
  const std::string job_id_;
  std::vector<Spare> spares_;  // in the order of their use
  Aftermath aftermath_;        // of the present attempt, with the lost daemons of all
  std::chrono::seconds pause_{0};
  int count_ = 0;
};

}  // namespace ringrun::detail
