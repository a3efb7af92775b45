#include "tcpbench/process/affinity.hpp"

#include <fmt/format.h>
#include <sched.h>

#include "tcpbench/protocol/messages.hpp"

namespace ringrun::detail::tcpbench {

static_assert(kHighestCpu < CPU_SETSIZE);

void run_on_cpu(int cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  if (::sched_setaffinity(0, sizeof only, &only) == 0) return;
  throw TestRefused(IperfError::affinity, fmt::format("cannot run on CPU {} (-A)", cpu),
                    "give one that is online and in this process's cpuset");
}

}  // namespace ringrun::detail::tcpbench
