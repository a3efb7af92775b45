#pragma once

#include <cstdint>

namespace ringrun::detail {

// A completion of a failed request holds little but its id, so the id encodes all that is needed.
struct WorkId {
  std::uint32_t link;
  bool is_receive;
  std::uint32_t index;  // a receive's buffer, or the low bits of a send's sequence number

  // A receive of the shared queue. Its completion names the queue pair that took it.
  static constexpr std::uint32_t kAnyLink = UINT32_MAX;
  static constexpr std::uint32_t kIndexMask = (1U << 31) - 1;

  std::uint64_t pack() const noexcept {
    return std::uint64_t{link} << 32 | std::uint64_t{is_receive} << 31 | (index & kIndexMask);
  }
  static WorkId unpack(std::uint64_t id) noexcept {
    return {static_cast<std::uint32_t>(id >> 32), (id >> 31 & 1) != 0,
            static_cast<std::uint32_t>(id) & kIndexMask};
  }
};

}  // namespace ringrun::detail
