// InfiniBand's partitions. Two ports talk if they have the same one and at least one of them is a
// full member. A key's index holds only in its own port's table, so the ends exchange the keys.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "transport/verbs/survey.hpp"

namespace ringrun::detail {

// Every port is in this partition, so its full members reach them all.
inline constexpr std::uint16_t kDefaultPartitionKey = 0xffff;
inline constexpr std::size_t kMaxOfferedPartitions = 8;

struct Partition {
  std::uint16_t key = kDefaultPartitionKey;
  std::uint16_t index = 0;
};

// The one at `index`, or else full memberships before limited ones, each in the table's order.
// Throws if there is none.
std::vector<Partition> offered_partitions(VerbsApi& api, const RdmaPort& port,
                                          std::optional<int> index);

// Whether or not either is a full member.
bool is_same_partition(const Partition& one, const Partition& other) noexcept;

// Both ends choose the same partition, each from its own side. This gives the local entry.
std::optional<Partition> common_partition(std::span<const Partition> local,
                                          std::span<const Partition> remote);

}  // namespace ringrun::detail
