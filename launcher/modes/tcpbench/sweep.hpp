#pragma once

#include "launcher/modes/tcpbench/flags.hpp"

namespace ringrun::detail {

// `ringrun tcpbench` without -s or -c: starts a worker at each end, and prints what they measure.
int run_tcpbench_sweep(const CommandLine& command, const TcpbenchFlags& flags);

}  // namespace ringrun::detail
