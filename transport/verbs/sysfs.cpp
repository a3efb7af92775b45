#include "transport/verbs/sysfs.hpp"

#include <dirent.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "transport/verbs/api.hpp"

namespace ringrun::detail {
namespace {

std::vector<std::string> names_in(const std::string& folder) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> entries(::opendir(folder.c_str()), close);
  std::vector<std::string> names;
  while (const dirent* entry = entries ? ::readdir(entries.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names);
  return names;
}

// Empty if it cannot be read.
std::string attribute_at(const std::string& path) {
  try {
    return std::string(trim(read_file(path, kMiB)));
  } catch (const Error&) {
    return {};
  }
}

std::string why_unsupported(VerbsApi& api, const std::string& name) {
  for (const ibv_device* device : api.devices()) {
    if (device->name != name) continue;
    return device->transport_type == IBV_TRANSPORT_IWARP
               ? "is an iWARP device, which ringrun does not support"
               : "has no reliable connections, like EFA, and ringrun needs them";
  }
  const std::string folder = api.root() + "/sys/class/infiniband_verbs";
  for (const std::string& node : names_in(folder)) {
    if (attribute_at(fmt::format("{}/{}/ibdev", folder, node)) != name) continue;
    const std::string path = "/dev/infiniband/" + node;
    return ::access((api.root() + path).c_str(), F_OK) == 0
               ? "has no provider in libibverbs (install ibverbs-providers, or the vendor's)"
               : fmt::format("has no {} (give it to the container)", path);
  }
  return "is closed to programs (load the module ib_uverbs)";
}

// -1 if the text starts with none.
int number_in(std::string_view text) {
  int number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// "0-3,8"
CpuMask cpus_in(std::string_view list) {
  CpuMask cpus;
  for (const std::string_view range : split(list, ',')) {
    const int last = std::min(number_in(range.substr(range.find('-') + 1)), CPU_SETSIZE - 1);
    for (int cpu = std::max(number_in(range), 0); cpu <= last; ++cpu) cpus.set(cpu);
  }
  return cpus;
}

constexpr int kOwnNodeDistance = 10;     // as firmware gives it
constexpr int kOtherRootDistance = 100;  // more than any number of bridges

}  // namespace

PortDistances::PortDistances(std::span<const RdmaPort> ports, VerbsApi& api) : root_(api.root()) {
  const std::string folder = root_ + "/sys/devices/system/node";
  for (const std::string& name : names_in(folder)) {
    const int number = name.starts_with("node") ? number_in(name.substr(4)) : -1;
    if (number < 0) continue;
    Node node{number, cpus_in(attribute_at(fmt::format("{}/{}/cpulist", folder, name))), {}};
    const std::string distances = attribute_at(fmt::format("{}/{}/distance", folder, name));
    for (const std::string_view each : split(distances, ' ')) {
      node.distances.push_back(number_in(each));
    }
    nodes_.push_back(std::move(node));
  }
  std::ranges::sort(nodes_, {}, &Node::number);
  for (const RdmaPort& port : ports) {
    ports_.push_back(
        function_at(fmt::format("{}/sys/class/infiniband/{}/device", root_, port.device)));
  }
}

// The path leads to one such as /sys/devices/pci0000:16/0000:16:02.0/0000:17:00.0.
PortDistances::Function PortDistances::function_at(const std::string& path) {
  Function function{{}, number_in(attribute_at(path + "/numa_node"))};
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return function;
  for (const std::string_view name : split(resolved.data(), '/')) {
    const bool is_root = name.starts_with("pci") && name.find(':') != std::string_view::npos;
    if (is_root || !function.route.empty()) function.route.emplace_back(name);
  }
  return function;
}

int PortDistances::node_distance(int from, int to) const {
  const auto row = std::ranges::find(nodes_, from, &Node::number);
  const auto column = std::ranges::find(nodes_, to, &Node::number);
  if (row == nodes_.end() || column == nodes_.end() || row == column) return kOwnNodeDistance;
  const auto index = static_cast<std::size_t>(column - nodes_.begin());
  return row->distances.size() == nodes_.size() ? row->distances[index] : 2 * kOwnNodeDistance;
}

std::vector<int> PortDistances::from_cpus(const CpuMask& cpus) const {
  std::vector<int> distances;
  for (const Function& port : ports_) {
    int least = INT32_MAX;
    for (const Node& node : nodes_) {
      if ((node.cpus & cpus).any()) least = std::min(least, node_distance(node.number, port.node));
    }
    distances.push_back(least);
  }
  return distances;
}

std::vector<int> PortDistances::from_gpu(const std::string& bus_id) const {
  const Function gpu = function_at(root_ + "/sys/bus/pci/devices/" + lower_case(bus_id));
  std::vector<int> distances;
  for (const Function& port : ports_) {
    const auto [up, down] = std::ranges::mismatch(gpu.route, port.route);
    distances.push_back(up == gpu.route.begin()
                            ? kOtherRootDistance + node_distance(gpu.node, port.node)
                            : static_cast<int>((gpu.route.end() - up) + (port.route.end() - down)));
  }
  return distances;
}

std::string explain_unsupported_devices(VerbsApi& api) {
  std::string reasons;
  for (const std::string& name : names_in(api.root() + "/sys/class/infiniband")) {
    reasons +=
        fmt::format("{}{} {}", reasons.empty() ? "" : "; ", name, why_unsupported(api, name));
  }
  return reasons;
}

std::optional<std::int64_t> count_retransmissions(const RdmaPort& port, VerbsApi& api) {
  // Each driver has its own names for timeouts, and for gaps that the receiver reported.
  constexpr std::array kCounters{"local_ack_timeout_err", "packet_seq_err",
                                 "roce_adp_retrans",                            // mlx5
                                 "to_retransmits",        "seq_err_naks_rcvd",  // bnxt_re
                                 "RetransSegs",                                 // irdma
                                 "completer_retry_err",   "rcvd_seq_err"};      // Soft-RoCE
  std::optional<std::int64_t> sum;
  for (const char* counter : kCounters) {
    const std::string text =
        attribute_at(fmt::format("{}/sys/class/infiniband/{}/ports/{}/hw_counters/{}", api.root(),
                                 port.device, port.number, counter));
    std::int64_t count = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), count).ec != std::errc{}) continue;
    sum = sum.value_or(0) + count;
  }
  return sum;
}

}  // namespace ringrun::detail
