// A test's report as text, laid out like iperf3's. Each function returns whole lines.
#pragma once

#include <string>

#include "tcpbench/session/report.hpp"

namespace ringrun::detail::tcpbench {

// `unit` is -f's letter: k, m, g or t for bits, K, M, G or T for bytes, and a or A to adapt.
std::string opening_text(const Report& report);
std::string interval_text(const Report& report, const Interval& interval, char unit);
std::string summary_text(const Report& report, char unit);

}  // namespace ringrun::detail::tcpbench
