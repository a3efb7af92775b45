#pragma once

#include <chrono>
#include <string_view>

namespace ringrun::detail {

// A line on standard error that is redrawn in place. It shows only if that is a terminal with this
// process in the foreground, and it goes away with the object.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  // Cheap enough to call in a loop. With a `total` of 0 there is no bar.
  void show(std::string_view activity, double done = 0, double total = 0);

  // Call this before printing anything else.
  void clear();

 private:
  std::chrono::steady_clock::time_point next_draw_;
  bool is_visible_ = false;
};

}  // namespace ringrun::detail
