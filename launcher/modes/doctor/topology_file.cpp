#include "launcher/modes/doctor/topology_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "collectives/synthesis/topology.hpp"
#include "launcher/modes/doctor/uplinks.hpp"
#include "tcpbench/protocol/json.hpp"
#include "tcpbench/sweep/statistics.hpp"

namespace ringrun::detail::doctor {
namespace {

// Of a rank's link to its host's memory. It is not measured, since any network's dwarfs it.
constexpr double kMemoryLatencyUs = 0.5;

double median_of(std::vector<double> values) { return tcpbench::percentile(std::move(values), 50); }

// Gives each run of nearly equal values its median.
void level_noise(std::vector<double*> values, double most_step, double most_spread) {
  std::ranges::sort(values, {}, [](const double* value) { return *value; });
  for (auto first = values.begin(); first != values.end();) {
    auto end = first + 1;
    while (end != values.end() && **end <= most_step * **(end - 1) &&
           **end <= most_spread * **first) {
      ++end;
    }
    const double median = **(first + (end - first) / 2);
    for (; first != end; ++first) **first = median;
  }
}

class TopologyWriter {
 public:
  TopologyWriter(const Examination& examination, const std::vector<int>& host_of_rank)
      : exam_(examination), ranks_(host_of_rank.size()) {
    for (int rank = 0; rank < std::ssize(host_of_rank); ++rank)
      ranks_of_host_[host_of_rank[rank]].push_back(rank);
  }

  std::string text() {
    find_one_way_times();
    add_hosts();
    add_uplinks();
    std::vector<double*> rates;
    for (MeasuredLink& link : links_) {
      rates.insert(rates.end(), {&link.up_bits_per_second, &link.down_bits_per_second});
    }
    level_noise(rates, 1.1, 1.2);
    std::vector<std::string> lines;
    for (const MeasuredLink& link : links_) write(link, lines);
    return fmt::format("{{\"version\": 1, \"ranks\": {}, \"switches\": [{}], \"links\": [{}\n]}}\n",
                       ranks_, fmt::join(switches_, ", "), fmt::join(lines, ","));
  }

 private:
  struct MeasuredLink {
    std::string lower;  // as JSON: a rank, or a switch's name
    std::string upper;
    double up_bits_per_second = 0;
    double down_bits_per_second = 0;
    double latency_us = 0;
  };

  static void write(const MeasuredLink& link, std::vector<std::string>& lines) {
    const bool is_even = link.up_bits_per_second == link.down_bits_per_second;
    const auto add = [&](const std::string& from, const std::string& to, double bits_per_second) {
      lines.push_back(
          fmt::format("\n  {{\"from\": {}, \"to\": {}, \"gigabytes_per_second\": {:.4g}, "
                      "\"latency_us\": {:.1f}{}}}",
                      from, to, std::clamp(bits_per_second / 8e9, 1e-6, 1e6), link.latency_us,
                      is_even ? "" : ", \"one_way\": true"));
    };
    add(link.lower, link.upper, link.up_bits_per_second);
    if (!is_even) add(link.upper, link.lower, link.down_bits_per_second);
  }

  std::string use_switch(const std::string& name) {
    return *switches_.insert(tcpbench::to_text(tcpbench::Json(name))).first;
  }
  std::string switch_below(int uplink) {
    return use_switch(uplink == Uplink::kCore ? "core" : fmt::format("group {}", uplink + 1));
  }

  void find_one_way_times() {
    std::map<int, std::vector<double>> times_us;
    for (const PathFacts& path : exam_.paths) {
      if (!path.error.empty()) continue;
      times_us[exam_.meeting_point(path.from, path.to)].push_back(
          exam_.round_trip_us(path.from, path.to) / 2);
    }
    std::vector<double*> medians;
    medians.reserve(times_us.size());
    for (auto& [point, times] : times_us)
      medians.push_back(&(one_way_us_[point] = median_of(std::move(times))));
    level_noise(medians, 1.3, 1.6);
  }

  // A job uses RDMA where it can, and that is often quicker than TCP. Rails get equal shares.
  std::vector<HostRates> host_rates() const {
    std::vector<HostRates> rates = exam_.host_rates();
    for (const PathFacts& path : exam_.paths) {
      for (double* rate :
           {&rates[path.from].send_bits_per_second, &rates[path.to].receive_bits_per_second}) {
        *rate = std::max(*rate, path.rdma.bits_per_second * std::max(path.rdma.rails, 1));
      }
    }
    return rates;
  }

  void add_hosts() {
    const std::vector<HostRates> rates = host_rates();
    std::vector<double> copy_rates;
    copy_rates.reserve(ranks_of_host_.size());
    for (const auto& [host, ranks] : ranks_of_host_)
      copy_rates.push_back(exam_.hosts[host].copy_bits_per_second);
    // Shared memory copies each byte twice.
    const double memory_rate = median_of(copy_rates) / 2;
    for (const auto& [host, ranks] : ranks_of_host_) {
      std::string end = std::to_string(ranks.front());
      if (ranks.size() > 1) {
        end = use_switch(fmt::format("host {}: {}", host + 1, exam_.hosts[host].name));
        for (const int rank : ranks)
          links_.push_back({std::to_string(rank), end, memory_rate, memory_rate, kMemoryLatencyUs});
      }
      if (ranks_of_host_.size() == 1) continue;
      const int uplink = exam_.lowest_uplink(host);
      links_.push_back({end, switch_below(uplink), rates[host].send_bits_per_second,
                        rates[host].receive_bits_per_second, reach_us(uplink)});
      for (int above = uplink; above != Uplink::kCore; above = exam_.uplinks[above].parent)
        used_uplinks_.insert(above);
    }
  }

  // From a host to the switch below this uplink. A lone host has only its parent's figure.
  double reach_us(int uplink) const {
    if (const auto own = one_way_us_.find(uplink); own != one_way_us_.end()) return own->second / 2;
    return uplink == Uplink::kCore ? 0 : reach_us(exam_.uplinks[uplink].parent);
  }

  void add_uplinks() {
    for (const int index : used_uplinks_) {
      const Uplink& uplink = exam_.uplinks[index];
      // One that no load filled is given room for RDMA too.
      const double slack = uplink.is_narrow ? 1 : 4;
      links_.push_back({switch_below(index), switch_below(uplink.parent),
                        slack * uplink.out_bits_per_second, slack * uplink.in_bits_per_second,
                        std::max(0.0, reach_us(uplink.parent) - reach_us(index))});
    }
  }

  const Examination& exam_;
  std::size_t ranks_;
  std::map<int, std::vector<int>> ranks_of_host_;
  // Half of the usual round trip between hosts whose ways meet at the switch below this uplink.
  std::map<int, double> one_way_us_;
  std::set<int> used_uplinks_;
  std::set<std::string> switches_;  // as JSON
  std::vector<MeasuredLink> links_;
};

}  // namespace

void check_topology_ranks(int ranks) {
  if (ranks <= synthesis::kMaxRanks) return;
  throw Error(Fault::invalid_argument,
              fmt::format("a topology has at most {} ranks, and these hosts have {}",
                          synthesis::kMaxRanks, ranks),
              "give fewer hosts, or fewer slots on each with --ppn");
}

std::string obstacle_to_topology(const Examination& examination,
                                 const std::vector<int>& host_of_rank) {
  const HostList connected = plan_load(examination).hosts;
  for (const int host : host_of_rank) {
    if (std::ranges::binary_search(connected, host)) continue;
    const HostFacts& facts = examination.hosts[host];
    return facts.name + (facts.error.empty() ? " has a broken path" : " could not be examined");
  }
  return "";
}

std::string topology_text(const Examination& examination, const std::vector<int>& host_of_rank) {
  return TopologyWriter(examination, host_of_rank).text();
}

}  // namespace ringrun::detail::doctor
