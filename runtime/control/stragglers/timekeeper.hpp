// Fills in a rank's timesheets, on its control thread.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <unordered_map>

#include "collectives/journal.hpp"
#include "runtime/control/stragglers/timesheet.hpp"
#include "transport/messaging/wait_meter.hpp"

namespace ringrun::detail::control {

class Timekeeper {
 public:
  Timekeeper(const Journal& journal, int size);  // on the rank's main thread

  WaitMeter& meter() noexcept { return meter_; }

  // Each adds "time" to the message, a heartbeat only if it ends a period.
  void add_to_beat(nlohmann::json& beat);
  void add_to_finalize(nlohmann::json& finalize);

 private:
  void add_timesheet(nlohmann::json& message);
  std::vector<Party> find_awaited(WaitMeter::Reading& reading,
                                  const std::vector<Wait>& waits) const;
  std::vector<Party> find_called();

  const Journal& journal_;
  const int size_;
  const int main_thread_;
  WaitMeter meter_;
  std::unordered_map<std::uint64_t, std::uint64_t> calls_begun_;  // by context
  int beats_ = 0;
  bool has_finalized_ = false;
};

}  // namespace ringrun::detail::control
