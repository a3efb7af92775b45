#pragma once

#include <string>

#include "tcpbench/session/report.hpp"

namespace ringrun::detail::tcpbench {

// The document of `iperf3 -J`. A test that broke off has "error" and whatever was measured.
std::string iperf_document(const Report& report, int exit_status);

}  // namespace ringrun::detail::tcpbench
