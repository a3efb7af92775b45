#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "launcher/modes/doctor/findings.hpp"

namespace ringrun::detail::doctor {
namespace {

std::string usual_version(const std::vector<HostFacts>& hosts) {
  std::map<std::string, int> counts;
  std::string usual;
  for (const HostFacts& host : hosts) {
    if (host.error.empty() && ++counts[host.version] > counts[usual]) usual = host.version;
  }
  return usual;
}

void analyse_rdma(const HostFacts& host, std::vector<Finding>& findings) {
  constexpr auto kScarceLockedBytes = static_cast<std::int64_t>(8 * kMiB);
  const auto add = [&](Severity severity, const std::string& message) {
    findings.push_back({severity, host.name, "", host.name + message});
  };
  if (!host.rdma_error.empty()) add(Severity::warning, " cannot use RDMA: " + host.rdma_error);
  for (const RdmaPortFacts& port : host.rdma_ports) {
    // Spare ports without a cable are common.
    if (!port.active && host.rdma_error.empty()) {
      add(Severity::note, fmt::format("'s {} is {}", port.name, port.state));
    }
    if (port.active && port.gids.empty()) {
      add(Severity::warning,
          fmt::format("'s {} has no GID; give its interface an address", port.name));
    }
  }
  if (!host.rdma_ports.empty() && host.locked_limit_bytes >= 0) {
    add(host.locked_limit_bytes < kScarceLockedBytes ? Severity::warning : Severity::note,
        fmt::format(
            " may lock only {} of memory, which limits RDMA buffers; raise memlock (`ulimit -l`)",
            format_bytes(host.locked_limit_bytes)));
  }
}

}  // namespace

std::vector<Finding> analyse_hosts(const Examination& examination) {
  const std::vector<HostFacts>& hosts = examination.hosts;
  const std::string usual = usual_version(hosts);
  const bool any_rdma =
      std::any_of(hosts.begin(), hosts.end(), [](auto& host) { return !host.rdma_ports.empty(); });
  std::vector<Finding> findings;
  for (const HostFacts& host : hosts) {
    if (!host.error.empty()) {
      findings.push_back({Severity::fault, host.name, "",
                          fmt::format("{} could not be examined: {}", host.name, host.error)});
      continue;
    }
    if (host.version != usual) {
      findings.push_back(
          {Severity::warning, host.name, "",
           fmt::format("{} runs ringrun {} and others run {}; install one version everywhere",
                       host.name, host.version, usual)});
    }
    if (any_rdma && host.rdma_ports.empty() && host.rdma_error.empty()) {
      findings.push_back({Severity::note, host.name, "",
                          host.name + " has no RDMA device, so jobs reach it over TCP"});
    }
    analyse_rdma(host, findings);
  }
  if (!any_rdma && !usual.empty()) {
    findings.push_back(
        {Severity::note, "", "", "no host has an RDMA device, so only TCP was measured"});
  }
  return findings;
}

}  // namespace ringrun::detail::doctor
