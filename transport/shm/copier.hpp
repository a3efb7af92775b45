// Copies into memory that another core has read and will read again.
//
// An ordinary store must first take its line back from that core. Within one cache that is quick,
// but between chiplets or sockets it is slower than writing past the caches to memory. A virtual
// machine does not say which is the case, and may move its cores, so both ways are timed as they
// go. Just after a change, the lines are still where the other way left them, so that is not timed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/copy.hpp"

namespace ringrun::detail {

class SharedCopier {
 public:
  static constexpr std::size_t kTimedBytes = 4096;

  // `to` is aligned to a cache line if `bytes` is kTimedBytes or more. A release store publishes
  // it.
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
    if (bytes >= kTimedBytes) return copy_timed(to, from, bytes);
    copy_payload(to, from, bytes);
  }

 private:
  void copy_timed(std::byte* to, const std::byte* from, std::size_t bytes) noexcept;

  std::array<float, 2> ticks_per_byte_{};  // cached, and streaming
  std::size_t bytes_since_change_ = 0;
  std::size_t bytes_since_trial_ = 0;
  bool streams_ = false;
  bool is_trial_ = false;  // of the way that was slower
};

}  // namespace ringrun::detail
