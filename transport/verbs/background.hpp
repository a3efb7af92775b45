// Work that goes on while the program computes.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

namespace ringrun::detail {

using Instant = std::chrono::steady_clock::time_point;

// The work ends with it.
class Background {
 public:
  virtual ~Background() = default;
  virtual void wake() noexcept = 0;  // from any thread
};

// Calls `step` at once, and again when it is woken, when a descriptor is readable, or at the time
// that `step` returned.
std::unique_ptr<Background> start_background_thread(const std::vector<int>& descriptors,
                                                    std::function<Instant()> step);

}  // namespace ringrun::detail
