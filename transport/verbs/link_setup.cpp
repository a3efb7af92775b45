#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "transport/verbs/fields.hpp"
#include "transport/verbs/link.hpp"

namespace ringrun::detail {
namespace {

// With mlx5's own headers this fills four 64-byte blocks of the send queue.
constexpr std::uint32_t kInlineWishBytes = 220;

QueuePairShape link_shape(const Geometry& geometry) {
  return {.send_depth = kSendDepth,
          .receive_depth = geometry.receives(),
          .gather_spans = 2,
          .inline_bytes = kInlineWishBytes};
}

std::uint32_t read_power_of_two(FieldReader& fields, std::string_view name, std::int64_t least,
                                std::int64_t most) {
  const auto value = fields.number<std::uint32_t>(name, least, most);
  if (!std::has_single_bit(value)) fields.refuse(name);
  return value;
}

}  // namespace

Endpoint::Endpoint(Device& device, CompletionQueue& completions, const Geometry& sizes,
                   std::uint32_t index, std::string_view local_address)
    : geometry(sizes),
      link_index(index),
      pool(Mapping::anonymous(sizes.pool_bytes())),
      region(device, pool.data(), pool.size(), Access::remote_write),
      pair(device, completions, link_shape(sizes), local_address) {
  for (std::uint32_t buffer = 0; buffer < geometry.receives(); ++buffer) post_receive(buffer);
}

std::string Endpoint::offer() const {
  return number_field("window", geometry.window) + number_field("eager", geometry.eager_bytes) +
         number_field("frame", geometry.frame_bytes) +
         number_field("staging", region.address() + geometry.staging_offset()) +
         number_field("rkey", region.remote_key()) + pair.address();
}

Agreement accept_offer(Endpoint& endpoint, std::string_view offer) {
  FieldReader fields(offer);
  const std::uint32_t window = read_power_of_two(fields, "window", 2, kMaxWindow);
  const std::uint32_t eager_bytes = read_power_of_two(fields, "eager", kKiB, kMiB);
  const std::uint32_t frame_bytes = read_power_of_two(fields, "frame", eager_bytes, kMiB);
  const auto address = fields.number<std::uint64_t>("staging", 1, INT64_MAX);
  const auto key = fields.number<std::uint32_t>("rkey", 0, UINT32_MAX);
  endpoint.pair.connect(fields.rest());

  const Geometry& own = endpoint.geometry;
  return {{std::min(own.window, window), std::min(own.eager_bytes, eager_bytes),
           std::min(own.frame_bytes, frame_bytes)},
          {address, key}};
}

VerbsLink::VerbsLink(Endpoint& endpoint, const Agreement& agreement, int peer, Protocol protocol,
                     const Registry& registry, VerbsTraffic& traffic)
    : Link(agreement.geometry.frame_bytes,
           protocol == Protocol::rendezvous ? 0 : agreement.geometry.eager_bytes),
      endpoint_(endpoint),
      geometry_(agreement.geometry),
      peer_staging_(agreement.peer_staging),
      peer_(peer),
      protocol_(protocol),
      registry_(registry),
      traffic_(traffic),
      credits_(agreement.geometry.window) {}

void VerbsLink::close() noexcept {
  // Unlike a move to the error state, destruction returns only when the device has let go.
  endpoint_.pair.close();
  outbound_.reset();
  zero_copy_ended_ = zero_copy_begun_;
  if (!failure_) {
    failure_.emplace(Fault::peer_failed,
                     fmt::format("the RDMA link to {} is closed", format_ranks({peer_})), "",
                     peer_);
  }
}

void VerbsLink::fail(const Error& error) {
  failure_ = error;
  close();
  throw Error(*failure_);
}

void VerbsLink::fail_protocol(std::string_view offence) {
  fail({Fault::peer_failed,
        fmt::format("{} sent {} on the RDMA link from {}", format_ranks({peer_}), offence,
                    endpoint_.pair.describe()),
        "run the same version of ringrun at both ends", peer_});
}

}  // namespace ringrun::detail
