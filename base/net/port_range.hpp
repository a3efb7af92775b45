#pragma once

#include <cstdint>

namespace ringrun::detail {

struct PortRange {
  std::uint16_t first = 0;  // 0: any free port
  std::uint16_t last = 0;
};

}  // namespace ringrun::detail
