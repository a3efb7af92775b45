#include "transport/verbs/endpoint.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "transport/verbs/fields.hpp"

namespace ringrun::detail {
namespace {

// Longer than a link takes to come back up, or a subnet manager to take over from another.
constexpr double kLinkTimeoutSeconds = 30;

// Where the peers outnumber the pool, a message may find no receive, and is then sent again until
// the receiver has time for it. A dead receiver stops asking for that, and so still times out.
QueuePairShape link_shape(const PoolPlan& plan, const ReceiveQueue& receives) {
  return {.send_depth = plan.send_depth,
          .receive_depth = plan.shares_receives ? 0 : plan.receives,
          .gather_spans = 2,
          .inline_bytes = kMaxInlineBytes,
          .waits_for_receives = true,
          .timeout_seconds = kLinkTimeoutSeconds,
          .shared_receives = receives.shared()};
}

std::uint32_t read_power_of_two(FieldReader& fields, std::string_view name, std::int64_t least,
                                std::int64_t most) {
  const auto value = fields.number<std::uint32_t>(name, least, most);
  if (!std::has_single_bit(value)) fields.refuse(name);
  return value;
}

// Of `areas` in all, link number i is born with area i.
std::optional<std::uint32_t> area_at_birth(std::uint32_t link, std::uint32_t areas) {
  return link < areas ? std::optional(link) : std::nullopt;
}

}  // namespace

Endpoint::Endpoint(Device& device, CompletionQueue& completions, Pool& shared, std::uint32_t index,
                   std::string_view local_address)
    : pool(shared),
      link_index(index),
      first_area(area_at_birth(index, pool.plan.areas)),
      receives(pool.shared_receives ? *pool.shared_receives
                                    : own_receives.emplace(device, pool.plan, index)),
      pair(device, completions, link_shape(pool.plan, receives), local_address) {
  if (own_receives) own_receives->start(pair);
}

std::string Endpoint::offer() const {
  const Geometry& geometry = pool.plan.geometry;
  const RemoteMemory areas = pool.areas.remote();
  return number_field("window", geometry.window) + number_field("eager", geometry.eager_bytes) +
         number_field("frame", geometry.frame_bytes) + number_field("staging", areas.address) +
         number_field("rkey", areas.key) + number_field("areas", pool.plan.areas) +
         number_field("link", link_index) + pair.address();
}

LinkTerms Endpoint::accept(std::string_view offer) {
  FieldReader fields(offer);
  Geometry peer{};
  peer.window = read_power_of_two(fields, "window", 2, kMaxWindow);
  peer.eager_bytes = read_power_of_two(fields, "eager", kKiB, 64 * kKiB);
  peer.frame_bytes = read_power_of_two(fields, "frame", peer.eager_bytes,
                                       std::int64_t{kMaxFragments} * peer.eager_bytes);
  PeerAreas areas{.area_bytes = peer.area_bytes()};
  areas.first.address = fields.number<std::uint64_t>("staging", 0, INT64_MAX);
  areas.first.key = fields.number<std::uint32_t>("rkey", 0, UINT32_MAX);
  areas.count = fields.number<std::uint32_t>("areas", 0, UINT16_MAX);
  areas.lent = area_at_birth(fields.number<std::uint32_t>("link", 0, INT32_MAX), areas.count);
  pair.connect(fields.rest());

  const Geometry& own = pool.plan.geometry;
  return {{std::min(own.window, peer.window), std::min(own.eager_bytes, peer.eager_bytes),
           std::min(own.frame_bytes, peer.frame_bytes)},
          areas};
}

}  // namespace ringrun::detail
