#include "runtime/options/options.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "base/names.hpp"
#include "base/net/network_choice.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

using Text = std::string_view;

constexpr std::array<Text, 4> kTransportNames{"auto", "shm", "tcp", "verbs"};
constexpr std::array<Text, 3> kProtocolNames{"auto", "eager", "rendezvous"};

bool parse_switch(Text value, Text what) {
  constexpr std::array<Text, 8> kNames{"0", "1", "false", "true", "no", "yes", "off", "on"};
  return parse_choice(value, what, kNames) % 2 == 1;
}

int parse_int(Text value, Text what, int least, int most) {
  return static_cast<int>(parse_integer(value, what, least, most));
}

PortRange parse_port_range(Text value, Text what) {
  const auto dash = value.find('-');
  const int first = parse_int(value.substr(0, dash), what, 1, UINT16_MAX);
  const int last =
      dash == Text::npos ? first : parse_int(value.substr(dash + 1), what, first, UINT16_MAX);
  return {static_cast<std::uint16_t>(first), static_cast<std::uint16_t>(last)};
}

int parse_mtu(Text value, Text what) {
  constexpr std::array<Text, 5> kNames{"256", "512", "1024", "2048", "4096"};
  return 256 << parse_choice(value, what, kNames);
}

std::vector<std::string> parse_lines(Text value) {
  std::vector<std::string> lines;
  for (const Text line : split(value, '\n')) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return lines;
}

constexpr OptionSpec kOptionTable[] = {
    {"transport", "auto|shm|tcp|verbs",
     "The transport for every pair of ranks; auto picks per pair",
     [](Options& to, Text value, Text what) {
       to.transport = static_cast<TransportKind>(parse_choice(value, what, kTransportNames));
     }},
    {"protocol", "auto|eager|rendezvous", "The protocol for every message; auto picks by size",
     [](Options& to, Text value, Text what) {
       to.protocol = static_cast<Protocol>(parse_choice(value, what, kProtocolNames));
     }},
    {"algorithm", "NAME", "Use this algorithm, such as ring, for every call that it can serve",
     [](Options& to, Text value, Text) {
       to.algorithm = lower_case(value);
       if (to.algorithm == "auto") to.algorithm.clear();
     }},
    {"schedule", "FILE",
     "Use this MSCCL XML schedule for its collective and rank count; may be repeated",
     [](Options& to, Text value, Text) { to.schedule_files = parse_lines(value); }, true},
    {"tuning", "FILE", "Choose algorithms by this table from `ringrun tune`",
     [](Options& to, Text value, Text) { to.tuning_file = value; }},
    {"reproducible", "", "Give the same bits whatever the message size, transport or placement",
     [](Options& to, Text value, Text what) { to.reproducible = parse_switch(value, what); }},
    {"verbose", "", "Say what is chosen and started",
     [](Options& to, Text value, Text what) { to.verbose = parse_switch(value, what); }},
    {"stall-timeout", "SECONDS", "End the job when a call has waited this long; 0 never does",
     [](Options& to, Text value, Text what) {
       const double seconds = parse_seconds(value, what);
       to.stall_timeout_seconds = seconds > 0 ? std::optional(seconds) : std::nullopt;
     }},
    {"host-timeout", "SECONDS",
     "End the job when a host has been silent this long; default 60, and 0 never does",
     [](Options& to, Text value, Text what) {
       constexpr double kYearSeconds = 365 * 86400;
       const double seconds = parse_seconds(value, what);
       to.host_timeout_seconds =
           seconds > 0 ? std::clamp(seconds, 1.0, kYearSeconds) : kYearSeconds;
     }},
    {"on-failure", "abort|continue",
     "With continue, the survivors of a lost rank or host go on; default abort",
     [](Options& to, Text value, Text what) {
       constexpr std::array<Text, 2> kNames{"abort", "continue"};
       to.continues_on_failure = parse_choice(value, what, kNames) == 1;
     }},
    {"port-range", "A-B", "Listen only on these TCP ports",
     [](Options& to, Text value, Text what) { to.port_range = parse_port_range(value, what); }},
    {"interface", "NAME|SUBNET", "The network for TCP payload, such as eth1 or 10.1.0.0/16",
     [](Options& to, Text value, Text what) {
       check_network_name(value, what);
       to.interface = value;
     }},
    {"device", "NAME,...", "The RDMA devices, such as mlx5_0,mlx5_1; by default the nearest",
     [](Options& to, Text value, Text) { to.verbs.device = value; }},
    {"device-port", "N", "The RDMA device's port",
     [](Options& to, Text value, Text what) { to.verbs.port = parse_int(value, what, 1, 255); }},
    {"gid-index", "N", "The entry of the port's GID table",
     [](Options& to, Text value, Text what) {
       to.verbs.gid_index = parse_int(value, what, 0, 255);
     }},
    {"mtu", "BYTES", "The largest RDMA path MTU to use",
     [](Options& to, Text value, Text what) { to.verbs.mtu_bytes = parse_mtu(value, what); }},
    {"traffic-class", "N", "The traffic class of RoCE packets",
     [](Options& to, Text value, Text what) {
       to.verbs.traffic_class = parse_int(value, what, 0, 255);
     }},
    {"service-level", "N", "The InfiniBand service level",
     [](Options& to, Text value, Text what) {
       to.verbs.service_level = parse_int(value, what, 0, 15);
     }},
    {"pkey-index", "N", "The entry of the port's partition table",
     [](Options& to, Text value, Text what) {
       to.verbs.pkey_index = parse_int(value, what, 0, UINT16_MAX);
     }},
    {"relaxed-ordering", "on|off", "Let an RDMA device reorder its writes to memory",
     [](Options& to, Text value, Text what) {
       to.verbs.relaxed_ordering = parse_switch(value, what);
     }},
    {"rdma-timeout", "SECONDS", "How long a silent RDMA path is tried before it fails",
     [](Options& to, Text value, Text what) {
       to.verbs.timeout_seconds = parse_seconds(value, what);
     }},
};

}  // namespace

std::string OptionSpec::variable() const {
  std::string result = "RINGRUN_";
  for (const char letter : name) {
    result += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  }
  return result;
}

std::span<const OptionSpec> option_table() { return kOptionTable; }

Options options_from_environment() {
  Options options;
  for (const OptionSpec& spec : kOptionTable) {
    const std::string variable = spec.variable();
    const char* value = std::getenv(variable.c_str());
    if (value != nullptr && !trim(value).empty()) spec.apply(options, trim(value), variable);
  }
  return options;
}

std::string_view name_of(TransportKind transport) {
  return kTransportNames.at(static_cast<std::size_t>(transport));
}

std::string_view name_of(Protocol protocol) {
  return kProtocolNames.at(static_cast<std::size_t>(protocol));
}

}  // namespace ringrun::detail
