// What one end of a connection tells the other, and the path that both derive from the two.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "transport/verbs/partition.hpp"
#include "transport/verbs/survey.hpp"

namespace ringrun::detail {

struct QueuePairAddress {
  std::string device;
  int port = 1;
  LinkLayer layer = LinkLayer::ethernet;
  std::uint16_t lid = 0;
  bool needs_global_route = false;
  int mtu_bytes = 1024;
  std::uint32_t max_message_bytes = 0;
  std::uint32_t number = 0;          // the queue pair's
  std::uint32_t first_packet = 0;    // its first packet sequence number
  int reads_served = 0;              // how many RDMA reads it answers at once
  std::vector<Gid> gids;             // candidates
  bool first_gid_is_proven = false;  // TCP has reached the peer from that address
  // Candidates. The text has only their keys, and leaves out a lone default one: the first release
  // had no such field, and refuses it.
  std::vector<Partition> partitions;

  // One line of printable ASCII without spaces, of under 1 KiB. The store's clients send it, so
  // every version of it must stay readable.
  std::string text() const;
  // Throws Fault::invalid_argument for anything that text() could not have made.
  static QueuePairAddress parse(std::string_view text);
};

// Fills in the port's part of an address: all but the partitions and the fields of the queue pair.
QueuePairAddress address_of(const RdmaPort& port, const VerbsSettings& settings,
                            std::string_view local_address);

struct Path {
  Gid local_gid;
  Gid remote_gid;
  std::uint16_t remote_lid = 0;
  Partition partition;
  bool global = false;  // packets carry a global route header
  int mtu_bytes = 0;
  std::uint32_t max_message_bytes = 0;
};

// Both ends choose the same path, each from its own side. Throws if the two ports have none in
// common.
Path agree_on_path(const QueuePairAddress& local, const QueuePairAddress& remote);

}  // namespace ringrun::detail
