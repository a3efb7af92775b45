// The limits on a tile that both the choice of a schedule and its plan go by.
#pragma once

#include <cstddef>

#include "collectives/locality.hpp"

namespace ringrun::detail {

// With less in a message, its overhead keeps a link from its bandwidth.
inline constexpr std::size_t kLeastLinkTileBytes = 16 << 10;

// What a round may use of a rank's data bank. The banks of many ranks must share a cache and the
// host's memory, so each is then used only in part.
constexpr std::size_t board_bank_bytes(int most_host_ranks) {
  return most_host_ranks <= kHostFanIn ? 256 << 10 : 64 << 10;
}

}  // namespace ringrun::detail
