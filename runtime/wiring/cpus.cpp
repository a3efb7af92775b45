#include "runtime/wiring/cpus.hpp"

#include <algorithm>
#include <fstream>

#include "base/text.hpp"

namespace ringrun::detail {
namespace {

// Empty if there is no limit, which the files spell "max" or -1.
std::optional<double> quota_in(const std::string& folder) {
  double quota_us = 0;
  double period_us = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota_us >> period_us)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota_us;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period_us;
  }
  return quota_us > 0 && period_us > 0 ? std::optional(quota_us / period_us) : std::nullopt;
}

}  // namespace

CpuSet allowed_cpus() {
  cpu_set_t mask;
  CpuSet cpus;
  if (::sched_getaffinity(0, sizeof mask, &mask) != 0) return cpus.set();  // more than a set holds
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) cpus[cpu] = CPU_ISSET(cpu, &mask);
  return cpus;
}

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // number:controllers:path
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    if (!fields[1].empty() && std::ranges::count(split(fields[1], ','), "cpu") == 0) continue;
    const std::string mount = root + (fields[1].empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every group above limits this one too, and a container may show only its own as the top.
    for (std::string_view path = fields[2];; path = path.substr(0, path.rfind('/'))) {
      const std::optional<double> quota = quota_in(mount + std::string(path));
      if (quota && (!least || *quota < *least)) least = quota;
      if (!path.starts_with('/')) break;
    }
  }
  return least;
}

bool must_share_cpus(std::span<const CpuSet> sets) {
  CpuSet all;
  for (const CpuSet& set : sets) all |= set;
  return all.count() < sets.size() || std::ranges::any_of(sets, [sets](const CpuSet& set) {
           return std::size_t(std::ranges::count(sets, set)) > set.count();
         });
}

WaitPolicy wait_policy(bool shares_cpus, bool is_throttled) {
  using namespace std::chrono_literals;
  // Under a quota, even a yield spends time that a working rank needs.
  if (is_throttled) return {.spin_until = shares_cpus ? 0us : 5us, .yield_until = 5us};
  // Waking costs tens of microseconds, so a rank polls for many times as long before it sleeps.
  return {.spin_until = shares_cpus ? 0us : 20us, .yield_until = 1ms};
}

}  // namespace ringrun::detail
