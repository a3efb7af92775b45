#include "launcher/modes/doctor/display.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/table.hpp"

namespace ringrun::detail::doctor {
namespace {

std::string link_speed_text(double bits_per_second) {
  return bits_per_second > 0 ? format_bits_per_second(bits_per_second) : "-";
}

// The one that its paths used, else its fastest.
const Interface* main_interface(const Examination& examination, int index) {
  const HostFacts& host = examination.hosts[index];
  for (const PathFacts& path : examination.paths) {
    if (path.from != index || path.to == index) continue;
    if (const auto* used = host.interface_with(path.from_address)) return used;
  }
  return host.interfaces.empty() ? nullptr : &host.interfaces.front();
}

std::string hosts_text(const Examination& examination) {
  constexpr Align kLeft = Align::left;
  Table hosts({{"host", kLeft},
               {"ringrun", kLeft},
               {"interface", kLeft},
               {"speed"},
               {"MTU"},
               {"locked memory"}});
  Table ports({{"host", kLeft},
               {"RDMA port", kLeft},
               {"state", kLeft},
               {"link", kLeft},
               {"speed"},
               {"MTU"},
               {"resent"},
               {"last GID", kLeft}});
  bool any_port = false;
  for (std::size_t index = 0; index < examination.hosts.size(); ++index) {
    const HostFacts& host = examination.hosts[index];
    if (host.version.empty()) {
      hosts.add_row({host.name, "failed"});
      continue;
    }
    const auto* used = main_interface(examination, static_cast<int>(index));
    hosts.add_row(
        {host.name, host.version, used ? used->name : "-",
         link_speed_text(used ? used->bits_per_second : 0),
         used ? std::to_string(used->mtu_bytes) : "-",
         host.locked_limit_bytes < 0 ? "no limit" : format_bytes(host.locked_limit_bytes)});
    for (const RdmaPortFacts& port : host.rdma_ports) {
      any_port = true;
      ports.add_row({host.name, port.name, port.state, port.link_layer,
                     link_speed_text(port.bits_per_second), std::to_string(port.mtu_bytes),
                     port.retransmissions < 0 ? "-" : std::to_string(port.retransmissions),
                     port.gids.empty() ? "-" : port.gids.back()});
    }
  }
  return hosts.text() + (any_port ? "\n" + ports.text() : "");
}

// Empty if the protocol was tried on no path.
std::string matrix_text(const Examination& examination, const std::string& protocol,
                        auto facts_of) {
  const auto tried = [&](const PathFacts& path) {
    return facts_of(path).bits_per_second > 0 || !facts_of(path).error.empty();
  };
  if (std::none_of(examination.paths.begin(), examination.paths.end(), tried)) return "";
  const int hosts = static_cast<int>(examination.hosts.size());
  std::vector<Column> columns{{"from \\ to", Align::left}};
  for (const HostFacts& host : examination.hosts) columns.push_back({host.name});
  Table table(std::move(columns));
  for (int from = 0; from < hosts; ++from) {
    std::vector<std::string> cells{examination.hosts[from].name};
    for (int to = 0; to < hosts; ++to) {
      const PathFacts* path = examination.find(from, to);
      if (path == nullptr || !tried(*path)) {
        cells.emplace_back("-");
      } else {
        const auto& facts = facts_of(*path);
        cells.push_back(facts.error.empty() ? format_significant(facts.bits_per_second / 1e9)
                                            : "FAILED");
      }
    }
    table.add_row(std::move(cells));
  }
  return fmt::format("\n{}, Gbit/s\n{}", protocol, table.text());
}

std::string groups_text(const Examination& examination) {
  if (examination.uplinks.empty()) return "";
  Table table({{"group"}, {"within"}, {"uplink out"}, {"in"}, {"hosts", Align::left}});
  for (std::size_t index = 0; index < examination.uplinks.size(); ++index) {
    const Uplink& uplink = examination.uplinks[index];
    std::vector<std::string> names;
    names.reserve(uplink.hosts.size());
    for (const int host : uplink.hosts) names.push_back(examination.hosts[host].name);
    const auto rate_text = [&uplink](double rate) {
      return uplink.is_narrow ? format_bits_per_second(rate) : "not filled";
    };
    table.add_row({std::to_string(index + 1),
                   uplink.parent == Uplink::kCore ? "-" : std::to_string(uplink.parent + 1),
                   rate_text(uplink.out_bits_per_second), rate_text(uplink.in_bits_per_second),
                   fmt::to_string(fmt::join(names, " "))});
  }
  return "\n" + table.text();
}

}  // namespace

std::string doctor_text(const Examination& examination, const std::vector<Finding>& findings) {
  std::string text =
      hosts_text(examination) +
      matrix_text(examination, examination.find(0, 0) ? "TCP on loopback" : "TCP, one stream",
                  std::identity{}) +
      matrix_text(examination, "RDMA writes", std::mem_fn(&PathFacts::rdma)) +
      groups_text(examination) + "\n";
  int faults = 0;
  for (const Finding& finding : findings) {
    faults += finding.severity == Severity::fault ? 1 : 0;
    text += fmt::format("{}: {}\n", name_of(finding.severity), printable(finding.message));
  }
  if (faults == 0) return text + "No fault found.\n";
  return text + fmt::format("{} {} found.\n", faults, faults == 1 ? "fault" : "faults");
}

std::string doctor_heat_map(const Examination& examination) {
  HeatMap map{.title = "TCP rate of one stream",
              .subtitle = "An empty cell off the diagonal could not be measured",
              .row_label = "sender",
              .column_label = "receiver",
              .unit = Unit::bits_per_second};
  for (const HostFacts& host : examination.hosts) map.rows.push_back(host.name);
  map.columns = map.rows;
  map.values.assign(map.rows.size(), std::vector<double>(map.rows.size(), std::nan("")));
  for (const PathFacts& path : examination.paths) {
    if (path.error.empty()) map.values[path.from][path.to] = path.bits_per_second;
  }
  return to_svg(map);
}

}  // namespace ringrun::detail::doctor
