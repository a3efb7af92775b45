#include "transport/verbs/address.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <tuple>

#include "transport/verbs/fields.hpp"

namespace ringrun::detail {
namespace {

constexpr int kAddressVersion = 1;
constexpr std::size_t kMaxOfferedGids = 8;
constexpr std::size_t kMaxDeviceNameBytes = 64;
constexpr std::int64_t kMax24Bits = (1 << 24) - 1;

bool is_plain_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-' ||
         letter == '.';
}

int common_prefix_bits(const Gid& left, const Gid& right) {
  int bits = 0;
  for (std::size_t index = 0; index < left.bytes.size(); ++index) {
    const auto difference = static_cast<std::uint8_t>(left.bytes[index] ^ right.bytes[index]);
    bits += std::countl_zero(difference);
    if (difference != 0) break;
  }
  return bits;
}

// The same whichever end asks. RoCE v2 crosses routers; a pair of addresses that TCP has used is
// known to be connected; failing that, addresses that are alike probably share a subnet.
auto merit_of_pair(const Gid& one, const Gid& other, bool proven) {
  return std::tuple(one.type == GidType::roce_v2, proven,
                    !one.is_link_local() && !other.is_link_local(), common_prefix_bits(one, other),
                    std::min(one.bytes, other.bytes), std::max(one.bytes, other.bytes));
}

// A subnet prefix that carries a floating LID has the subnet's number in its last two bytes alone.
bool share_subnet(const Gid& one, const Gid& other) {
  const std::size_t first = one.floating_lid() != 0 || other.floating_lid() != 0 ? 6 : 0;
  return std::equal(&one.bytes[first], &one.bytes[8], &other.bytes[first]);
}

std::string list_partitions(const QueuePairAddress& address) {
  std::string list;
  for (const Partition& partition : address.partitions) {
    list += fmt::format("{}{:#06x}", list.empty() ? "" : ", ", partition.key);
  }
  return fmt::format("{} port {} ({})", address.device, address.port, list);
}

// An end that names none has the default key, or is of the first release and may have any.
Partition agree_on_partition(const QueuePairAddress& local, const QueuePairAddress& remote) {
  if (local.partitions.empty()) return {};
  if (remote.partitions.empty()) {
    return common_partition(local.partitions, std::array{Partition{}})
        .value_or(local.partitions.front());
  }
  if (const auto common = common_partition(local.partitions, remote.partitions)) return *common;
  throw Error(
      Fault::system,
      fmt::format("the RDMA ports {} and {} have no partition in which one is a full member",
                  list_partitions(local), list_partitions(remote)),
      "check --pkey-index and the subnet manager's partitions, or use --transport tcp");
}

std::string list_gids(const QueuePairAddress& address) {
  std::string list;
  for (const Gid& gid : address.gids) {
    list += fmt::format("{}{} as {}", list.empty() ? "" : ", ", gid.text(), name_of(gid.type));
  }
  return fmt::format("{} port {} ({})", address.device, address.port, list);
}

}  // namespace

std::string QueuePairAddress::text() const {
  std::string result =
      number_field("rc", kAddressVersion) + text_field("device", device) +
      number_field("port", port) + number_field("ethernet", layer == LinkLayer::ethernet) +
      number_field("lid", lid) + number_field("grh", needs_global_route) +
      number_field("mtu", mtu_bytes) + number_field("message", max_message_bytes) +
      number_field("qp", number) + number_field("psn", first_packet) +
      number_field("reads", reads_served) + number_field("proven", first_gid_is_proven);
  if (partitions.size() != 1 || partitions[0].key != kDefaultPartitionKey) {
    for (const Partition& partition : partitions) result += number_field("pkey", partition.key);
  }
  for (const Gid& gid : gids) {
    result += text_field("gid", gid.text()) + number_field("index", gid.index) +
              number_field("type", static_cast<std::uint64_t>(gid.type));
  }
  return result;
}

QueuePairAddress QueuePairAddress::parse(std::string_view text) {
  FieldReader fields(text);
  if (fields.number<int>("rc", 0, INT32_MAX) != kAddressVersion) fields.refuse("rc");
  QueuePairAddress address;
  const std::string_view name = fields.text("device");
  if (name.size() > kMaxDeviceNameBytes || !std::ranges::all_of(name, is_plain_letter)) {
    fields.refuse("device");
  }
  address.device = name;
  address.port = fields.number<int>("port", 1, UINT8_MAX);
  address.layer =
      fields.number<bool>("ethernet", 0, 1) ? LinkLayer::ethernet : LinkLayer::infiniband;
  address.lid = fields.number<std::uint16_t>("lid", 0, UINT16_MAX);
  address.needs_global_route = fields.number<bool>("grh", 0, 1);
  address.mtu_bytes = fields.number<int>("mtu", 256, 4096);
  if (!std::has_single_bit(static_cast<unsigned>(address.mtu_bytes))) fields.refuse("mtu");
  address.max_message_bytes = fields.number<std::uint32_t>("message", 256, UINT32_MAX);
  address.number = fields.number<std::uint32_t>("qp", 0, kMax24Bits);
  address.first_packet = fields.number<std::uint32_t>("psn", 0, kMax24Bits);
  address.reads_served = fields.number<int>("reads", 0, UINT8_MAX);
  address.first_gid_is_proven = fields.number<bool>("proven", 0, 1);
  while (fields.rest().starts_with("pkey=")) {
    if (address.partitions.size() == kMaxOfferedPartitions) fields.refuse("pkey");
    address.partitions.push_back({.key = fields.number<std::uint16_t>("pkey", 1, UINT16_MAX)});
  }
  do {
    std::optional<Gid> gid = Gid::from_address(fields.text("gid"));
    if (!gid || address.gids.size() == kMaxOfferedGids) fields.refuse("gid");
    gid->index = fields.number<int>("index", 0, UINT8_MAX);
    gid->type = fields.number<GidType>("type", 0, static_cast<int>(GidType::roce_v2));
    address.gids.push_back(*gid);
  } while (!fields.rest().empty());
  return address;
}

QueuePairAddress address_of(const RdmaPort& port, const VerbsSettings& settings,
                            std::string_view local_address) {
  QueuePairAddress address{
      .device = port.device,
      .port = port.number,
      .layer = port.layer,
      .lid = port.lid,
      .needs_global_route = port.needs_global_route,
      .mtu_bytes = std::min(port.mtu_bytes, settings.mtu_bytes.value_or(port.mtu_bytes)),
      .max_message_bytes = port.max_message_bytes,
      .gids = port.gids};
  std::ranges::replace_if(
      address.device, [](char letter) { return !is_plain_letter(letter); }, '_');

  // A route has eight bits for the index.
  std::erase_if(address.gids, [&](const Gid& gid) {
    return gid.index > UINT8_MAX || gid.index != settings.gid_index.value_or(gid.index);
  });
  if (std::ranges::any_of(address.gids, &Gid::is_own_routable)) {
    std::erase_if(address.gids, [](const Gid& gid) { return gid.is_foreign; });
  }
  std::ranges::stable_sort(address.gids, std::greater{}, [&](const Gid& gid) {
    return std::tuple(gid.floating_lid() != 0, gid.type == GidType::roce_v2,
                      gid.is_address(local_address), !gid.is_link_local(), gid.is_ipv4());
  });
  const std::size_t most = port.layer == LinkLayer::infiniband ? 1 : kMaxOfferedGids;
  if (address.gids.size() > most) address.gids.resize(most);
  address.first_gid_is_proven = !address.gids.empty() && address.gids[0].is_address(local_address);
  return address;
}

Path agree_on_path(const QueuePairAddress& local, const QueuePairAddress& remote) {
  Path path{.mtu_bytes = std::min(local.mtu_bytes, remote.mtu_bytes),
            .max_message_bytes = std::min(local.max_message_bytes, remote.max_message_bytes)};
  std::optional<decltype(merit_of_pair({}, {}, false))> best;
  for (const Gid& here : local.gids) {
    for (const Gid& there : remote.gids) {
      if (here.type != there.type || here.is_ipv4() != there.is_ipv4()) continue;
      const bool proven = local.first_gid_is_proven && &here == local.gids.data() &&
                          remote.first_gid_is_proven && &there == remote.gids.data();
      const auto merit = merit_of_pair(here, there, proven);
      if (best && merit <= *best) continue;
      best = merit;
      path.local_gid = here;
      path.remote_gid = there;
    }
  }
  if (!best || local.layer != remote.layer) {
    throw Error(Fault::system,
                fmt::format("the RDMA ports {} and {} have no kind of address in common",
                            list_gids(local), list_gids(remote)),
                "choose ports on one fabric with --device and --gid-index, or use --transport tcp");
  }
  const bool is_routed = !share_subnet(path.local_gid, path.remote_gid);
  const std::uint16_t floating_lid = path.remote_gid.floating_lid();
  path.remote_lid = is_routed && floating_lid != 0 ? floating_lid : remote.lid;
  path.global = local.layer == LinkLayer::ethernet || local.needs_global_route ||
                remote.needs_global_route || is_routed;
  path.partition = agree_on_partition(local, remote);
  return path;
}

}  // namespace ringrun::detail
