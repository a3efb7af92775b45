#include "transport/verbs/survey.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"
#include "transport/verbs/api.hpp"

namespace ringrun::detail {
namespace {

constexpr std::array<std::uint8_t, 12> kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

std::string state_text(ibv_port_state state) {
  switch (state) {
    case IBV_PORT_ACTIVE: return "active";
    case IBV_PORT_INIT: return "initializing";
    case IBV_PORT_ARMED: return "armed";
    default: return "down";
  }
}

double gigabits_per_second_of(const ibv_port_attr& port) {
  // Both fields have one bit set.
  constexpr std::array<double, 5> kLanes{1, 4, 8, 12, 2};
  constexpr std::array<double, 8> kLaneGigabits{2.5, 5, 10, 10, 14, 25, 50, 100};
  const auto look_up = [](const auto& table, unsigned bits) {
    for (std::size_t bit = 0; bit < table.size(); ++bit) {
      if (bits == 1U << bit) return table[bit];
    }
    return 0.0;
  };
  return look_up(kLanes, port.active_width) * look_up(kLaneGigabits, port.active_speed);
}

RdmaPort describe_port(const char* device, int number, const ibv_port_attr& attributes) {
  return {.device = device,
          .number = number,
          .state = state_text(attributes.state),
          .active = attributes.state == IBV_PORT_ACTIVE,
          .layer = attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? LinkLayer::ethernet
                                                                    : LinkLayer::infiniband,
          .mtu_bytes = 128 << attributes.active_mtu,
          .gigabits_per_second = gigabits_per_second_of(attributes),
          .max_message_bytes = attributes.max_msg_sz,
          .lid = attributes.lid,
          .needs_global_route = (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0,
          .partition_entries = attributes.pkey_tbl_len};
}

Gid describe_gid(VerbsApi& api, const ibv_gid_entry& entry) {
  Gid gid{.index = static_cast<int>(entry.gid_index)};
  if (entry.gid_type == IBV_GID_TYPE_ROCE_V1) gid.type = GidType::roce_v1;
  if (entry.gid_type == IBV_GID_TYPE_ROCE_V2) gid.type = GidType::roce_v2;
  std::memcpy(gid.bytes.data(), entry.gid.raw, gid.bytes.size());
  // The table has the addresses of all namespaces, and an interface's index holds only in its own.
  gid.is_foreign =
      gid.type != GidType::infiniband && !gid.is_link_local() && !api.has_address(gid.text());
  std::array<char, IF_NAMESIZE> name{};
  if (!gid.is_foreign && entry.ndev_ifindex != 0 &&
      ::if_indextoname(entry.ndev_ifindex, name.data()) != nullptr) {
    gid.interface = name.data();
  }
  return gid;
}

std::vector<RdmaPort> survey_device(VerbsApi& api, ibv_device* device) {
  const auto unreadable = [&](int error_number) {
    const std::string reason = std::system_category().message(error_number);
    return std::vector{
        RdmaPort{.device = device->name, .state = fmt::format("inaccessible ({})", reason)}};
  };
  const std::shared_ptr<ibv_context> context =
      VerbsOwner<ibv_context>(api.open_device(device), {&api});
  if (!context) return unreadable(errno);
  ibv_device_attr limits{};
  if (const int error = api.query_device(context.get(), limits)) return unreadable(error);

  std::vector<RdmaPort> ports;
  std::size_t table_entries = 0;
  for (int number = 1; number <= limits.phys_port_cnt; ++number) {
    ibv_port_attr attributes{};
    const int error = api.query_port(context.get(), static_cast<std::uint8_t>(number), attributes);
    if (error != 0) return unreadable(error);
    ports.push_back(describe_port(device->name, number, attributes));
    ports.back().context = context;
    table_entries += static_cast<std::size_t>(attributes.gid_tbl_len);
  }
  if (table_entries == 0) return ports;
  for (RdmaPort& port : ports) port.gid_entries = table_entries;

  std::vector<ibv_gid_entry> table(table_entries);
  const ssize_t used = api.query_gid_table(context.get(), table);
  if (used < 0) return unreadable(static_cast<int>(-used));
  table.resize(static_cast<std::size_t>(used));
  for (const ibv_gid_entry& entry : table) {
    // An unused InfiniBand entry has the subnet's prefix and nothing after it.
    const bool is_empty = entry.gid_type == IBV_GID_TYPE_IB && entry.gid.global.interface_id == 0;
    if (!is_empty) ports.at(entry.port_num - 1).gids.push_back(describe_gid(api, entry));
  }
  return ports;
}

// Why the port cannot be used, or nothing.
std::string objection_to(const RdmaPort& port, const VerbsSettings& settings) {
  if (!port.active) return "is " + port.state;
  if (port.gids.empty()) return "has no GID";
  if (!settings.gid_index) return {};
  std::string entries;
  for (const Gid& gid : port.gids) {
    if (gid.index == *settings.gid_index) return {};
    entries += fmt::format("{}{} ({})", entries.empty() ? "" : ", ", gid.index, gid.text());
  }
  return fmt::format("has no GID {}, only {}", *settings.gid_index, entries);
}

std::vector<std::string_view> devices_named_by(const VerbsSettings& settings) {
  std::vector<std::string_view> names;
  if (settings.device.empty()) return names;
  for (const std::string_view name : split(settings.device, ',')) names.push_back(trim(name));
  return names;
}

bool is_allowed(const RdmaPort& port, const VerbsSettings& settings) {
  return (settings.device.empty() ||
          std::ranges::count(devices_named_by(settings), port.device) > 0) &&
         port.number == settings.port.value_or(port.number);
}

bool is_usable(const RdmaPort& port, const VerbsSettings& settings) {
  return is_allowed(port, settings) && objection_to(port, settings).empty();
}

auto merit_of_port(const RdmaPort& port, std::string_view local_address = {}) {
  const auto is_local = [&](const Gid& gid) { return gid.is_address(local_address); };
  const bool is_infiniband = port.layer == LinkLayer::infiniband;
  // An Ethernet port that nobody gave an address is often just a spare. One with only foreign
  // addresses still serves a container that shares the host's devices.
  const bool has_address = is_infiniband || !std::ranges::all_of(port.gids, &Gid::is_link_local);
  return std::tuple(std::ranges::any_of(port.gids, is_local), has_address,
                    is_infiniband || std::ranges::any_of(port.gids, &Gid::is_own_routable),
                    port.gigabits_per_second, is_infiniband);
}

[[noreturn]] void throw_no_such_port(std::span<const RdmaPort> ports,
                                     const VerbsSettings& settings) {
  if (ports.empty()) {
    throw Error(Fault::system,
                "this host has no RDMA device" +
                    (settings.device.empty() ? "" : ", so none named " + quote(settings.device)),
                "check `ibv_devices` and, in a container, /dev/infiniband; or use --transport tcp");
  }
  std::string wanted = settings.device.empty() ? "" : " " + quote(settings.device);
  if (settings.port) wanted += fmt::format(" with a port {}", *settings.port);
  std::string present;
  for (const RdmaPort& port : ports) present += (present.empty() ? "" : ", ") + port.name();
  throw Error(Fault::invalid_argument, "this host has no RDMA device" + wanted,
              "give --device and --device-port one of " + present);
}

}  // namespace

std::string_view name_of(LinkLayer layer) {
  return layer == LinkLayer::ethernet ? "Ethernet" : "InfiniBand";
}

std::string_view name_of(GidType type) {
  constexpr std::array<std::string_view, 3> kNames{"InfiniBand", "RoCE v1", "RoCE v2"};
  return kNames.at(static_cast<std::size_t>(type));
}

bool Gid::is_ipv4() const noexcept {
  return std::equal(kIpv4Prefix.begin(), kIpv4Prefix.end(), bytes.begin());
}

bool Gid::is_link_local() const noexcept {
  if (is_ipv4()) return bytes[12] == 169 && bytes[13] == 254;
  return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

std::uint16_t Gid::floating_lid() const noexcept {
  return type == GidType::infiniband ? static_cast<std::uint16_t>(bytes[4] << 8 | bytes[5]) : 0;
}

std::optional<Gid> Gid::from_address(std::string_view numeric_address) {
  const std::string address(numeric_address.substr(0, numeric_address.find('%')));
  Gid gid;
  if (::inet_pton(AF_INET6, address.c_str(), gid.bytes.data()) == 1) return gid;
  std::ranges::copy(kIpv4Prefix, gid.bytes.begin());
  if (::inet_pton(AF_INET, address.c_str(), &gid.bytes[kIpv4Prefix.size()]) == 1) return gid;
  return {};
}

bool Gid::is_address(std::string_view numeric_address) const {
  const std::optional<Gid> other = from_address(numeric_address);
  return other && other->bytes == bytes;
}

std::string Gid::text() const {
  std::array<char, INET6_ADDRSTRLEN> result{};
  if (is_ipv4()) {
    ::inet_ntop(AF_INET, &bytes[kIpv4Prefix.size()], result.data(), result.size());
  } else {
    ::inet_ntop(AF_INET6, bytes.data(), result.data(), result.size());
  }
  return result.data();
}

std::string RdmaPort::name() const { return fmt::format("{} port {}", device, number); }

std::vector<RdmaPort> survey_rdma_ports(VerbsApi& api) {
  std::vector<RdmaPort> ports;
  for (ibv_device* device : api.devices()) {
    // iWARP and EFA have no reliable connections in InfiniBand's sense.
    if (device->transport_type != IBV_TRANSPORT_IB) continue;
    if (ports.empty()) api.raise_locked_limit();
    for (RdmaPort& port : survey_device(api, device)) {
      port.place = static_cast<int>(ports.size());
      ports.push_back(std::move(port));
    }
  }
  return ports;
}

RdmaPort choose_port(std::span<const RdmaPort> ports, const VerbsSettings& settings,
                     std::string_view local_address) {
  for (const std::string_view name : devices_named_by(settings)) {
    if (std::ranges::find(ports, name, &RdmaPort::device) != ports.end()) continue;
    throw_no_such_port(ports, {.device = name.empty() ? settings.device : std::string(name),
                               .port = settings.port});
  }
  const RdmaPort* best = nullptr;
  for (const RdmaPort& port : ports) {
    if (!is_usable(port, settings)) continue;
    if (best == nullptr ||
        merit_of_port(port, local_address) > merit_of_port(*best, local_address)) {
      best = &port;
    }
  }
  if (best != nullptr) return *best;
  const std::string objections = objections_to(ports, settings);
  if (objections.empty()) throw_no_such_port(ports, settings);
  throw Error(Fault::system, "no RDMA port is usable: " + objections,
              "check `ibv_devinfo -v`, the cable and the subnet manager, or use --transport tcp");
}

std::vector<RdmaPort> choose_equal_ports(std::span<const RdmaPort> ports,
                                         const VerbsSettings& settings) {
  const LinkLayer layer = choose_port(ports, settings).layer;
  std::vector<RdmaPort> equals;
  for (const RdmaPort& port : ports) {
    const auto is_better = [&](const RdmaPort& other) {
      return (settings.device.empty() || other.device == port.device) && other.layer == layer &&
             is_usable(other, settings) && merit_of_port(other) > merit_of_port(port);
    };
    if (port.layer == layer && is_usable(port, settings) &&
        std::ranges::none_of(ports, is_better)) {
      equals.push_back(port);
    }
  }
  return equals;
}

std::string objections_to(std::span<const RdmaPort> ports, const VerbsSettings& settings) {
  std::string objections;
  for (const RdmaPort& port : ports) {
    const std::string objection = objection_to(port, settings);
    if (!is_allowed(port, settings) || objection.empty()) continue;
    objections += fmt::format("{}{} {}", objections.empty() ? "" : "; ", port.name(), objection);
  }
  return objections;
}

}  // namespace ringrun::detail
