// Says which hosts are silent, and whether the fault is likelier to lie with whoever listens.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/control/diagnosis/job_view.hpp"
#include "runtime/control/diagnosis/verdict.hpp"

namespace ringrun::detail::control {

inline constexpr int kSilentHostWarningSeconds = 10;

// What the holder of the connections sees at one moment.
struct Silence {
  struct Host {
    std::string name;
    int seconds = 0;
    bool is_lost = false;            // its time is up
    bool is_behind_another = false;  // a silent host relays for it, so its silence proves nothing
    bool kernel_answers = false;
  };

  std::vector<Host> hosts;
  std::string listener;        // "the launcher's host h1"
  bool hears_others = false;   // some host but its own can be reached
  std::string dead_interface;  // its own, towards the silent hosts, if that has no carrier
  int timeout_seconds = 0;
  std::vector<std::string> given_up{};  // silent the last time, and lost since
};

class SilentHosts {
 public:
  struct News {
    std::string warning, notice;  // either may be empty
  };

  // Call it once a second while hosts are silent, and when the last is back.
  News update(Silence silence, const JobView& job);
  std::vector<int> ranks(const JobView& job) const;

  // Nothing unless the host was lost by its silence.
  std::optional<Verdict> verdict_on(const std::string& host, const JobView& job) const;

 private:
  std::string warn(const JobView& job);
  std::string note_returns(const JobView& job);

  Silence silence_;
  std::set<std::string> warned_, returned_;
  int updates_since_return_ = 0;
};

// "the launcher's host h1 has lost its link: eth0 has no carrier"
std::string describe_lost_link(const std::string& host, const std::string& interface);

}  // namespace ringrun::detail::control
