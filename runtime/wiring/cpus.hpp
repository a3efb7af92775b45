// Whether a rank has a CPU to itself, which decides how long it may spin.
#pragma once

#include <sched.h>

#include <bitset>
#include <optional>
#include <span>
#include <string>

#include "transport/messaging/wait_loop.hpp"

namespace ringrun::detail {

using CpuSet = std::bitset<CPU_SETSIZE>;

CpuSet allowed_cpus();

// The CPUs' worth of time that this process's control group may use, if that is limited.
std::optional<double> cpu_quota(const std::string& root = "");

// Whether some of the ranks of one machine, each with its set, must share a CPU.
bool must_share_cpus(std::span<const CpuSet> sets);

WaitPolicy wait_policy(bool shares_cpus, bool is_throttled);

}  // namespace ringrun::detail
