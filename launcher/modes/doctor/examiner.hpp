#pragma once

#include "launcher/modes/doctor/baseline.hpp"
#include "launcher/start/launch_options.hpp"

namespace ringrun::detail {

// Runs workers on all hosts, and then again for the paths that look faulty. A host on which they
// fail is recorded as such, and the others are examined without it.
tcpbench::Examination examine_hosts(const LaunchOptions& options, double seconds,
                                    const tcpbench::Baseline* baseline);

}  // namespace ringrun::detail
