// Takes one world's part of the trace from its daemons. launcher/daemon/host_trace.hpp is the other
// end.
#pragma once

#include <vector>

#include "launcher/daemon/protocol.hpp"
#include "launcher/job/job.hpp"
#include "launcher/streams/trace_file.hpp"

namespace ringrun::detail {

class WorldTrace {
 public:
  WorldTrace(TraceFile& file, int number, const Placement& placement);

  // The text of a clock_answer.
  static std::string read_clock();
  // A trace_head or trace_calls, of a rank that is in range.
  void take(const DaemonMessage& note);
  void close();  // no daemon is left

 private:
  TraceFile::Rank describe(int rank) const;

  TraceFile& file_;
  const int number_;
  const Placement& placement_;
  const int first_pid_;
  std::vector<bool> has_come_;  // by rank
};

}  // namespace ringrun::detail
