// A test's report as text, laid out like iperf3's. It comes in whole lines.
#pragma once

#include <string>

#include "tcpbench/session/report.hpp"

namespace ringrun::detail::tcpbench {

// `unit` is -f's letter: k, m, g or t for bits, K, M, G or T for bytes, and a or A to adapt.
std::string opening_text(const TestReport& report, bool verbose);
std::string interval_text(const TestReport& report, const IntervalReport& interval, char unit);
std::string summary_text(const TestReport& report, char unit, bool verbose);
std::string server_output_text(const TestReport& report);

// These two have no newline. The JSON uses them too.
std::string system_text();
std::string date_text(WallClock::time_point time);

}  // namespace ringrun::detail::tcpbench
