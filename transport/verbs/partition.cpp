#include "transport/verbs/partition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "transport/verbs/api.hpp"

namespace ringrun::detail {
namespace {

constexpr std::uint16_t kFullMemberBit = 0x8000;

bool is_full_member(const Partition& partition) { return (partition.key & kFullMemberBit) != 0; }
int number_of(const Partition& partition) { return partition.key & ~kFullMemberBit; }

}  // namespace

std::vector<Partition> offered_partitions(VerbsApi& api, const RdmaPort& port,
                                          std::optional<int> index) {
  std::vector<Partition> partitions;
  const int end = index ? *index + 1 : std::max(port.partition_entries, 1);
  for (int entry = index.value_or(0); entry < end; ++entry) {
    const std::optional<std::uint16_t> key =
        api.query_pkey(port.context.get(), static_cast<std::uint8_t>(port.number), entry);
    const Partition partition{key.value_or(0), static_cast<std::uint16_t>(entry)};
    // Ethernet has no other key, and so a table that cannot be read is taken to have this one.
    if (!key && entry == 0) return {Partition{}};
    if (key == kDefaultPartitionKey && std::ranges::none_of(partitions, is_full_member)) {
      return {partition};
    }
    if (number_of(partition) != 0) partitions.push_back(partition);
  }
  if (partitions.empty()) {
    throw Error(Fault::system,
                fmt::format("{} has no partition key{}", port.name(),
                            index ? fmt::format(" at index {}", *index) : ""),
                "check --pkey-index and the subnet manager's partitions");
  }
  std::ranges::stable_sort(partitions, std::greater{}, is_full_member);
  partitions.resize(std::min(partitions.size(), kMaxOfferedPartitions));
  return partitions;
}

bool is_same_partition(const Partition& one, const Partition& other) noexcept {
  return number_of(one) == number_of(other);
}

std::optional<Partition> common_partition(std::span<const Partition> local,
                                          std::span<const Partition> remote) {
  std::optional<Partition> best;
  std::tuple<bool, std::size_t, int> least_cost;
  for (std::size_t here = 0; here < local.size(); ++here) {
    for (std::size_t there = 0; there < remote.size(); ++there) {
      const int full_members =
          int{is_full_member(local[here])} + int{is_full_member(remote[there])};
      if (!is_same_partition(local[here], remote[there]) || full_members == 0) continue;
      const std::tuple cost(full_members < 2, here + there, number_of(local[here]));
      if (best && cost >= least_cost) continue;
      best = local[here];
      least_cost = cost;
    }
  }
  return best;
}

}  // namespace ringrun::detail
