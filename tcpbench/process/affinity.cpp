#include "tcpbench/process/affinity.hpp"

#include <sched.h>

#include "tcpbench/protocol/messages.hpp"

namespace ringrun::detail::tcpbench {

static_assert(kHighestCpu < CPU_SETSIZE);

void run_on_cpu(int cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  if (::sched_setaffinity(0, sizeof only, &only) == 0) return;
  throw Refusal(Reason::affinity, "cannot run on CPU " + std::to_string(cpu) + " (-A)",
                "give one that is online and in this process's cpuset");
}

}  // namespace ringrun::detail::tcpbench
