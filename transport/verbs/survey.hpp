// What RDMA ports this host has, and which of them to use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transport/verbs/settings.hpp"

struct ibv_context;

namespace ringrun::detail {

class VerbsApi;
VerbsApi& system_verbs();

enum class LinkLayer : std::uint8_t { infiniband, ethernet };
enum class GidType : std::uint8_t { infiniband, roce_v1, roce_v2 };

std::string_view name_of(LinkLayer layer);  // "InfiniBand", "Ethernet"
std::string_view name_of(GidType type);     // "InfiniBand", "RoCE v1", "RoCE v2"

struct Gid {
  int index = 0;  // in its own port's table, and meaningless elsewhere
  GidType type = GidType::infiniband;
  std::array<std::uint8_t, 16> bytes{};
  std::string interface;    // the network interface behind a RoCE GID
  bool is_foreign = false;  // its address is in another network namespace

  static std::optional<Gid> from_address(std::string_view numeric_address);

  bool is_ipv4() const noexcept;
  bool is_link_local() const noexcept;
  bool is_own_routable() const noexcept { return !is_link_local() && !is_foreign; }
  // The LID by which InfiniBand routers know the port, which its GID carries; or 0.
  std::uint16_t floating_lid() const noexcept;
  bool is_address(std::string_view numeric_address) const;
  std::string text() const;  // "10.0.0.1", "fe80::1"
};

struct RdmaPort {
  std::string device;
  int number = 1;
  std::string state;  // "active", "down", "initializing", "armed"; or why it cannot be read
  bool active = false;
  LinkLayer layer = LinkLayer::ethernet;
  int mtu_bytes = 0;  // the active one
  double gigabits_per_second = 0;
  std::uint32_t max_message_bytes = 0;
  std::uint16_t lid = 0;
  bool needs_global_route = false;
  int partition_entries = 0;
  int place = 0;                // in the survey
  std::size_t gid_entries = 0;  // that the tables of all its device's ports can hold
  std::vector<Gid> gids;        // without the empty entries
  // Opening a device is slow, so it stays open for as long as a copy of one of its ports exists.
  std::shared_ptr<ibv_context> context;

  std::string name() const;  // "mlx5_0 port 1"
};

// Every port of every InfiniBand or RoCE device, the unusable ones too. A host without a device
// gives none, at the cost of one failed system call. One with a device has its locked-memory limit
// raised as far as it may be, since Slurm passes on the soft limit of the login node.
std::vector<RdmaPort> survey_rdma_ports(VerbsApi& api = system_verbs());

// The port that `settings` name. Where they leave a choice: the one with `local_address`, or else
// the fastest active one that has an address, and InfiniBand among equals. Throws if none is
// usable. Ranks give no address, since their TCP connections often take a slower network.
RdmaPort choose_port(std::span<const RdmaPort> ports, const VerbsSettings& settings,
                     std::string_view local_address = {});

// The ports that are as good as that one, in the order of the survey. If `settings` name devices,
// those of each that are as good as its best, and of the same link layer.
std::vector<RdmaPort> choose_equal_ports(std::span<const RdmaPort> ports,
                                         const VerbsSettings& settings);

// What is wrong with each of the ports that `settings` allow, such as "irdma0 port 1 is down".
std::string objections_to(std::span<const RdmaPort> ports, const VerbsSettings& settings);

// How much memory this process may pin; nothing if there is no limit.
std::optional<std::size_t> locked_limit_bytes();

}  // namespace ringrun::detail
