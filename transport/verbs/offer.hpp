// What the two ends of a link tell each other when it is opened.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "transport/verbs/address.hpp"
#include "transport/verbs/geometry.hpp"
#include "transport/verbs/remote_access.hpp"

namespace ringrun::detail {

struct OfferedRail {
  int place = 0;
  bool is_near = true;
  std::vector<std::uint32_t> mailboxes;  // their queue pairs, one for each partition
  QueuePairAddress address;              // a lone rail's has the queue pair of the first leg
};

struct LinkOffer {
  Geometry geometry{};
  ExposedMemory staging;  // the first area
  std::uint32_t areas = 0;
  std::uint32_t link_index = 0;
  std::uint64_t token = 0;  // random. Notes to this end must carry it
  std::vector<OfferedRail> rails;

  // Of the areas, link number i is born with area i.
  std::optional<std::uint32_t> first_area() const noexcept {
    return link_index < areas ? std::optional(link_index) : std::nullopt;
  }

  std::string text() const;
  // Throws Fault::invalid_argument for anything that text() could not have made.
  static LinkOffer parse(std::string_view text);
};

}  // namespace ringrun::detail
