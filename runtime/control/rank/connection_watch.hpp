// Under other launchers, rank 0 finds silent hosts by its connections to their ranks.
#pragma once

#include <vector>

#include "runtime/control/coordinator/coordinator.hpp"
#include "runtime/control/relay/rank_server.hpp"

namespace ringrun::detail::control {

class ConnectionWatch {
 public:
  ConnectionWatch(asio::io_context& io, int size, std::chrono::seconds host_timeout,
                  RankServer& server, Coordinator& coordinator);

  // A reset may also mean that the rank died with unread input, and that is the likelier cause once
  // another rank has seen a fault. A rank then gets only a moment to come back.
  void note_fault() noexcept { suspects_deaths_ = true; }
  // From now on ranks may exit, and those that stay out of reach are given up with no verdict.
  void note_finalized() noexcept { suspects_deaths_ = is_finalized_ = true; }

 private:
  void check_soon();
  void check();
  void count_silence(int rank, Channel& channel);
  Silence find_silent_hosts() const;

  int timeout_seconds_;
  RankServer& server_;
  Coordinator& coordinator_;
  Timer next_check_;
  // By rank: the checks in a row that it has failed. They count as seconds, and leave out the time
  // for which this process was stopped.
  std::vector<int> failed_checks_;
  bool had_silent_hosts_ = false;
  bool suspects_deaths_ = false;
  bool is_finalized_ = false;
};

}  // namespace ringrun::detail::control
