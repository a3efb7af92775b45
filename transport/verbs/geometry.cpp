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

constexpr std::size_t kQueueAllowanceBytes = 48 * kKiB;   // for each link
constexpr std::size_t kDeviceAllowanceBytes = 64 * kKiB;  // doorbell pages and the like
constexpr std::size_t kMaxPoolsBytes = 256 * kMiB;

std::size_t total_pinned_bytes(const Geometry& geometry, int peers) {
  return kDeviceAllowanceBytes + static_cast<std::size_t>(peers) * geometry.pinned_bytes();
}

}  // namespace

std::size_t Geometry::pool_bytes() const noexcept {
  return round_up(buffers_offset() + receives() * buffer_bytes(), page_bytes());
}

std::size_t Geometry::pinned_bytes() const noexcept { return pool_bytes() + kQueueAllowanceBytes; }

std::vector<Geometry> plan_geometries(std::optional<std::size_t> locked_limit_bytes, int peers,
                                      Protocol protocol, std::uint32_t max_message_bytes) {
  const Geometry& smallest = kGeometries.back();
  if (max_message_bytes < smallest.slot_bytes()) {
    throw Error(Fault::unsupported,
                "the RDMA port carries messages of at most " + format_bytes(max_message_bytes),
                "use --transport tcp");
  }
  const std::size_t limit_bytes = locked_limit_bytes.value_or(SIZE_MAX);
  if (const std::size_t need = total_pinned_bytes(smallest, peers); need > limit_bytes) {
    throw Error(Fault::out_of_memory,
                fmt::format("the locked-memory limit is {}, and RDMA to {}{} needs at least {}",
                            format_bytes(limit_bytes), peers, peers == 1 ? " peer" : " peers",
                            format_bytes(need)),
                kLockedMemoryRemedy);
  }

  // Half of the limit stays free for the program's registrations and for unexpected peers.
  const std::size_t budget_bytes = std::min(limit_bytes / 2, kMaxPoolsBytes);
  const std::uint32_t most_bytes = std::bit_floor(max_message_bytes - kSlotPayloadOffset);
  std::vector<Geometry> fitting;
  for (const Geometry& candidate : kGeometries) {
    Geometry geometry = candidate;
    geometry.eager_bytes = std::min(geometry.eager_bytes, most_bytes);
    geometry.frame_bytes = protocol == Protocol::eager ? geometry.eager_bytes
                                                       : std::min(geometry.frame_bytes, most_bytes);
    if (&candidate == &smallest || total_pinned_bytes(geometry, peers) <= budget_bytes) {
      fitting.push_back(geometry);
    }
  }
  return fitting;
}

std::size_t spare_locked_bytes(std::size_t locked_limit_bytes, const Geometry& geometry,
                               int peers) {
  return locked_limit_bytes - std::min(locked_limit_bytes, total_pinned_bytes(geometry, peers));
}

}  // namespace ringrun::detail
