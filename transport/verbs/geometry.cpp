#include "transport/verbs/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"
#include "transport/verbs/device.hpp"

namespace ringrun::detail {
namespace {

// The first keeps 1 MiB in flight: 20 us of a 400 Gbit/s link.
constexpr std::array<Geometry, 7> kGeometries{{{kMaxWindow, 8 * kKiB, 64 * kKiB},
                                               {kMaxWindow, 8 * kKiB, 32 * kKiB},
                                               {8, 8 * kKiB, 32 * kKiB},
                                               {8, 8 * kKiB, 16 * kKiB},
                                               {8, 4 * kKiB, 8 * kKiB},
                                               {4, 4 * kKiB, 4 * kKiB},
                                               {4, 1 * kKiB, 1 * kKiB}}};

constexpr std::size_t kMaxPinnedBytes = 60 * kMiB;
// Links open on first use, and a rank of a larger job seldom uses more.
constexpr std::uint32_t kMostPlannedLinks = 1024;
constexpr std::uint32_t kLeastPlannedLinks = 32;  // about as many as start-up opens
// Frames are made smaller until this many peers can each have a window in flight.
constexpr std::uint32_t kBusyPeers = 8;
constexpr std::uint32_t kLeastReceivesPerLink = 4;
constexpr std::uint32_t kEnoughReceives = 256;
// Reading this many takes a busy rank longer than the pause of a sender that found none.
constexpr std::uint32_t kMostReceives = 2048;
constexpr std::uint32_t kMostAreas = 64;  // a recall searches them all
constexpr std::uint32_t kLeastOwnReceives = 2;
constexpr std::uint32_t kLeastSendDepth = 8;

// mlx5 rounds each queue up to a power of two, and gives it a doorbell record.
constexpr std::size_t kSendEntryBytes = 512;
constexpr std::size_t kReceiveEntryBytes = 32;
constexpr std::size_t kCompletionEntryBytes = 64;
constexpr std::size_t kDoorbellBytes = 64;
constexpr std::size_t kDeviceAllowanceBytes = 40 * kKiB;
constexpr std::size_t kMailboxBytes = 24 * kKiB;

std::size_t whole_pages(std::size_t bytes) { return round_up(bytes, page_bytes()); }

// At most what the send queues and their share of the completion queue take.
std::size_t send_queues_bytes(std::size_t links, std::size_t depth) {
  return links * depth * (kSendEntryBytes + 2 * kCompletionEntryBytes);
}

Geometry fitted(Geometry geometry, const PoolDemand& demand) {
  const std::uint32_t most_bytes = std::bit_floor(demand.max_message_bytes - kSlotPayloadOffset);
  geometry.eager_bytes = std::min(geometry.eager_bytes, most_bytes);
  geometry.frame_bytes = demand.protocol == Protocol::eager
                             ? geometry.eager_bytes
                             : std::min(geometry.frame_bytes, most_bytes);
  return geometry;
}

// The smallest pool that is worth having with this geometry.
PoolPlan least_plan(const Geometry& geometry, std::uint32_t links, std::uint32_t send_depth,
                    const PoolDemand& demand) {
  const std::uint32_t busy = std::min(links, kBusyPeers);
  const std::uint32_t receives = std::max(busy * geometry.receives(),
                                          std::min(links * kLeastReceivesPerLink, kEnoughReceives));
  const bool shares = demand.max_shared_receives >= geometry.receives();
  return {.geometry = fitted(geometry, demand),
          .links = links,
          .send_depth = send_depth,
          .send_slots = busy * geometry.window,
          .areas = demand.protocol == Protocol::eager ? 0 : busy,
          .receives = shares ? std::min(receives, demand.max_shared_receives)
                             : std::max(receives / links, kLeastOwnReceives),
          .shares_receives = shares,
          .rails = demand.rails,
          .mailboxes = demand.mailboxes,
          .is_bound_by_limit =
              demand.locked_limit_bytes.value_or(SIZE_MAX) / 2 < demand.rails * kMaxPinnedBytes};
}

void raise_count(PoolPlan& plan, std::uint32_t PoolPlan::*count, std::uint32_t most,
                 std::size_t budget_bytes) {
  for (std::uint32_t step = std::bit_floor(most); step > 0; step /= 2) {
    PoolPlan larger = plan;
    larger.*count += step;
    if (larger.*count <= most && larger.cost_bytes() <= budget_bytes) plan = larger;
  }
}

// Receives get up to half of what is spare, then staging areas, and then receives the rest.
PoolPlan filled(PoolPlan plan, const PoolDemand& demand, std::size_t budget_bytes) {
  const std::uint32_t most_receives = plan.shares_receives
                                          ? std::min({plan.links * plan.geometry.receives(),
                                                      kMostReceives, demand.max_shared_receives})
                                          : plan.geometry.receives();
  raise_count(plan, &PoolPlan::receives, most_receives, (plan.cost_bytes() + budget_bytes) / 2);
  if (plan.areas > 0) {
    raise_count(plan, &PoolPlan::areas, std::min(plan.links, kMostAreas), budget_bytes);
  }
  raise_count(plan, &PoolPlan::receives, most_receives, budget_bytes);
  return plan;
}

// Half of the limit stays free for the program's registrations, unless the links' own queues would
// then leave the pool under a quarter.
std::optional<PoolPlan> plan_for(std::uint32_t links, const PoolDemand& demand) {
  const std::size_t limit_bytes = demand.locked_limit_bytes.value_or(SIZE_MAX);
  const std::size_t share_bytes = std::min(limit_bytes / 2, kMaxPinnedBytes);
  const std::size_t legs = links * demand.rails;
  std::uint32_t depth = kMaxSendDepth;
  while (depth > kLeastSendDepth && send_queues_bytes(legs, depth) > share_bytes / 3) depth /= 2;
  const std::size_t queues_bytes = std::max(send_queues_bytes(legs, depth), legs * page_bytes());
  const std::size_t budget_bytes =
      std::clamp(queues_bytes + share_bytes / 2, share_bytes, limit_bytes);
  for (const Geometry& geometry : kGeometries) {
    const PoolPlan plan = least_plan(geometry, links, depth, demand);
    if (2 * geometry.window <= depth && plan.cost_bytes() <= budget_bytes) {
      return filled(plan, demand, budget_bytes);
    }
  }
  return {};
}

PoolPlan plan_one_rail(PoolDemand demand) {
  demand.rails = 1;
  const Geometry& smallest = kGeometries.back();
  if (demand.max_message_bytes < smallest.slot_bytes()) {
    throw Error(
        Fault::unsupported,
        "the RDMA port carries messages of at most " + format_bytes(demand.max_message_bytes),
        "use --transport tcp");
  }
  std::uint32_t links = std::min(demand.peers, kMostPlannedLinks);
  for (;; links = std::max(links / 2, kLeastPlannedLinks)) {
    if (const std::optional<PoolPlan> plan = plan_for(links, demand)) return *plan;
    if (links <= kLeastPlannedLinks) break;
  }

  const PoolPlan last_resort = least_plan(smallest, links, kLeastSendDepth, demand);
  const std::size_t limit_bytes = demand.locked_limit_bytes.value_or(SIZE_MAX);
  if (last_resort.locked_bytes() <= limit_bytes) return last_resort;
  throw Error(Fault::out_of_memory,
              fmt::format("the locked-memory limit is {}, and RDMA to {}{} needs at least {}",
                          format_bytes(limit_bytes), links, links == 1 ? " peer" : " peers",
                          format_bytes(last_resort.locked_bytes())),
              kLockedMemoryRemedy);
}

}  // namespace

std::size_t PoolPlan::slab_bytes() const noexcept {
  return whole_pages(send_slots * geometry.slot_bytes()) +
         whole_pages(areas * geometry.area_bytes());
}

std::size_t PoolPlan::rail_bytes() const noexcept {
  const std::size_t receiving_bytes = whole_pages(receives * geometry.buffer_bytes()) +
                                      whole_pages(std::bit_ceil(receives + 1) * kReceiveEntryBytes);
  return kDeviceAllowanceBytes + mailboxes * kMailboxBytes +
         (shares_receives ? 1 : links) * receiving_bytes +
         links * (whole_pages(send_depth * kSendEntryBytes) + kDoorbellBytes) +
         whole_pages(std::bit_ceil(completions(links) + 1) * kCompletionEntryBytes);
}

// More rails may halve the frames. The second may quarter them, since the job then outlives a port.
PoolPlan plan_pool(const PoolDemand& demand) {
  const PoolPlan lone = plan_one_rail(demand);
  for (PoolDemand tried = demand; tried.rails > 1; --tried.rails) {
    const std::optional<PoolPlan> plan = plan_for(lone.links, tried);
    if (plan && plan->pinned_bytes() <= kMaxPinnedBytes &&
        (tried.rails == 2 ? 4 : 2) * plan->geometry.frame_bytes >= lone.geometry.frame_bytes) {
      return *plan;
    }
  }
  return lone;
}

}  // namespace ringrun::detail
