// What the control thread says about its rank: which of its threads' waits stands for the rank,
// and what its links have carried.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <vector>

#include "runtime/control/session.hpp"

namespace ringrun::detail::control {

class WaitReporter {
 public:
  WaitReporter(const Journal& journal, SessionListener& listener)
      : journal_(journal), listener_(listener) {}

  void begin_round();  // at each heartbeat

  std::optional<Wait> wait();
  // The same with `has_other_threads`, which takes longer to find out.
  std::optional<Wait> wait_among_threads();
  // Those of the wait's peers and those that moved last. What it counts as sent has had time to
  // arrive.
  std::vector<LinkTraffic> links(const std::optional<Wait>& wait, bool is_finalizing);

 private:
  struct LinkHistory {
    LinkTraffic latest;
    std::uint64_t sent_before = 0;  // a round before `latest`
    std::uint32_t moved_in_round = 0;
  };

  bool is_live(Wait& wait);

  const Journal& journal_;
  SessionListener& listener_;
  std::map<int, LinkHistory> links_;  // by peer
  // When a thread that polls was last seen to wait for something else, such as a disk.
  std::chrono::steady_clock::time_point poller_busy_at_;
};

}  // namespace ringrun::detail::control
