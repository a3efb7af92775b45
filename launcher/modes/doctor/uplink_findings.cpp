#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "launcher/modes/doctor/findings.hpp"
#include "tcpbench/sweep/statistics.hpp"

namespace ringrun::detail::doctor {
namespace {

std::string name_hosts(const Examination& examination, const std::vector<int>& hosts) {
  constexpr std::size_t kMostNamed = 8;
  std::vector<std::string> names;
  for (std::size_t index = 0; index < std::min(hosts.size(), kMostNamed); ++index)
    names.push_back(examination.hosts[hosts[index]].name);
  const std::size_t others = hosts.size() - names.size();
  return fmt::format("{}{}", fmt::join(names, ", "),
                     others == 0 ? "" : fmt::format(" and {} more", others));
}

}  // namespace

std::vector<Finding> analyse_uplinks(const Examination& examination) {
  const std::vector<HostRates> rates = examination.host_rates();
  const auto top_links = std::ranges::count(examination.uplinks, Uplink::kCore, &Uplink::parent);
  bool has_named_top = false;
  std::vector<Finding> findings;
  for (const Uplink& uplink : examination.uplinks) {
    if (!uplink.is_narrow) continue;
    // The two are then the ends of one link.
    if (top_links == 2 && uplink.parent == Uplink::kCore && std::exchange(has_named_top, true))
      continue;
    std::vector<double> host_rates;
    host_rates.reserve(uplink.hosts.size());
    for (const int host : uplink.hosts) host_rates.push_back(rates[host].send_bits_per_second);
    const double host_rate = tcpbench::percentile(host_rates, 50);
    const double rate = std::min(uplink.out_bits_per_second, uplink.in_bits_per_second);
    // Racks are often built with less than their hosts' sum, but hardly with less than one host's.
    const bool is_slow = rate < kSlowShare * host_rate;
    findings.push_back(
        {is_slow ? Severity::fault : Severity::note, "", "",
         fmt::format("{} uplink: {} share {} to the other hosts, and each reaches {}; {}",
                     is_slow ? "a slow" : "an oversubscribed",
                     name_hosts(examination, uplink.hosts), format_rate(rate),
                     format_rate(host_rate),
                     is_slow ? "check the speed of the link between their switch and the next"
                             : "`ringrun tune --synthesize` makes schedules that spare it")});
  }
  return findings;
}

}  // namespace ringrun::detail::doctor
