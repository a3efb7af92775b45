// What a rank did with some stretch of its time. Heartbeats carry one for each period.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <vector>

namespace ringrun::detail::control {

// A rank, or if it is negative, a communicator.
using Party = int;

inline constexpr Party kWorldParty = -1;
inline constexpr std::size_t kMostParties = 4;  // in each list of one period

Party party_of_context(std::uint64_t context);

// The heartbeats in a period. It grows with the job, to bound the bytes that the launcher takes.
int beats_per_timesheet(int ranks);

struct Timesheet {
  std::int64_t elapsed_us = 0;
  std::int64_t waited_us = 0;
  std::int64_t preempted_us = 0;  // in line for a CPU, outside its waits
  int waits = 0;                  // that ended
  int periods = 0;
  int periods_in_call = 0;     // at whose end the library was at work for it
  bool polls = false;          // so it may have waited more than this says
  std::vector<Party> awaited;  // for a notable part of the time
  std::vector<Party> called;   // its busiest communicators first; the world only if it is the first

  bool is_empty() const { return elapsed_us == 0; }
  double share_of(std::int64_t microseconds) const;  // from 0 to 1
  double work_share() const { return share_of(elapsed_us - waited_us - preempted_us); }
  void add(const Timesheet& later);
};

// For one period. The reader throws if it is malformed.
nlohmann::json write_timesheet(const Timesheet& sheet);
Timesheet read_timesheet(const nlohmann::json& fields, int size);

}  // namespace ringrun::detail::control
