#include "transport/verbs/offer.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "transport/verbs/fields.hpp"

namespace ringrun::detail {
namespace {

constexpr char kRailSeparator = '|';

std::uint32_t read_power_of_two(FieldReader& fields, std::string_view name, std::int64_t least,
                                std::int64_t most) {
  const auto value = fields.number<std::uint32_t>(name, least, most);
  if (!std::has_single_bit(value)) fields.refuse(name);
  return value;
}

OfferedRail read_rail(FieldReader& fields) {
  OfferedRail rail;
  rail.place = fields.number<int>("place", 0, UINT16_MAX);
  rail.is_near = fields.number<bool>("near", 0, 1);
  while (fields.rest().starts_with("mailbox=")) {
    rail.mailboxes.push_back(fields.number<std::uint32_t>("mailbox", 0, UINT32_MAX));
  }
  rail.address = QueuePairAddress::parse(fields.rest());
  if (rail.mailboxes.size() != std::max<std::size_t>(rail.address.partitions.size(), 1)) {
    fields.refuse("mailbox");
  }
  return rail;
}

}  // namespace

std::string LinkOffer::text() const {
  std::string result = number_field("window", geometry.window) +
                       number_field("eager", geometry.eager_bytes) +
                       number_field("frame", geometry.frame_bytes) +
                       number_field("staging", staging.address) + number_field("areas", areas) +
                       number_field("link", link_index) + number_field("token", token);
  for (std::size_t index = 0; index < rails.size(); ++index) {
    const OfferedRail& rail = rails[index];
    result += kRailSeparator + number_field("rkey", staging.keys[index]) +
              number_field("place", rail.place) + number_field("near", rail.is_near);
    for (const std::uint32_t number : rail.mailboxes) result += number_field("mailbox", number);
    result += rail.address.text();
  }
  return result;
}

LinkOffer LinkOffer::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, kRailSeparator);
  FieldReader fields(parts[0]);
  LinkOffer offer;
  Geometry& geometry = offer.geometry;
  geometry.window = read_power_of_two(fields, "window", 2, kMaxWindow);
  geometry.eager_bytes = read_power_of_two(fields, "eager", kKiB, 64 * kKiB);
  geometry.frame_bytes = read_power_of_two(fields, "frame", geometry.eager_bytes,
                                           std::int64_t{kMaxFragments} * geometry.eager_bytes);
  offer.staging.address = fields.number<std::uint64_t>("staging", 0, INT64_MAX);
  offer.areas = fields.number<std::uint32_t>("areas", 0, UINT16_MAX);
  offer.link_index = fields.number<std::uint32_t>("link", 0, INT32_MAX);
  offer.token = fields.number<std::uint64_t>("token", 0, INT64_MAX);
  if (!fields.rest().empty() || parts.size() < 2 || parts.size() > 1 + kMaxRails) {
    fields.refuse("rails");
  }
  for (std::size_t index = 0; index + 1 < parts.size(); ++index) {
    FieldReader rail(parts[index + 1]);
    offer.staging.keys[index] = rail.number<std::uint32_t>("rkey", 0, UINT32_MAX);
    offer.rails.push_back(read_rail(rail));
  }
  return offer;
}

}  // namespace ringrun::detail
