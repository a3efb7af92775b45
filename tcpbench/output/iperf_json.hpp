#pragma once

#include <string>

#include "tcpbench/session/report.hpp"

namespace ringrun::detail::tcpbench {

// The document of `iperf3 -J`. A test that broke off has "error" and whatever was measured.
std::string iperf_document(const TestReport& report, int exit_status);

// The same in the events of `iperf3 --json-stream`, a line each. A server runs several tests at
// once, so its events also have "test", the test's number.
std::string start_event(const TestReport& report);
std::string interval_event(const TestReport& report, const IntervalReport& interval);
std::string closing_events(const TestReport& report);  // the last is always "end"

}  // namespace ringrun::detail::tcpbench
