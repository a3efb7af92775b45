#include "launcher/modes/common/report/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "launcher/modes/common/report/format.hpp"

namespace ringrun::detail {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{50};
constexpr std::size_t kBarColumns = 24;
constexpr const char* kEraseLine = "\r\x1b[K";

// 0 where nothing should be drawn.
std::size_t terminal_columns() {
  const char* kind = std::getenv("TERM");
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  if (kind != nullptr && std::string_view(kind) == "dumb") return 0;
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  if (foreground > 0 && foreground != ::getpgrp()) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void Progress::show(std::string_view activity, double done, double total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kRedrawInterval;
  const std::size_t columns = terminal_columns();
  if (columns == 0) return;

  std::string line;
  if (total > 0) {
    const double fraction = done > 0 ? std::min(done / total, 1.0) : 0;
    const auto filled = static_cast<std::size_t>(fraction * kBarColumns);
    line = fmt::format("[{}{}] {}% ", std::string(filled, '#'),
                       std::string(kBarColumns - filled, '.'), static_cast<int>(fraction * 100));
  }
  line += printable(activity);
  // The cursor goes back to the start, so that a verdict or a shell prompt overwrites the line.
  std::fprintf(stderr, "%s%s\r", kEraseLine, shortened(line, columns - 1).c_str());
  is_visible_ = true;
}

void Progress::clear() {
  if (!is_visible_) return;
  std::fputs(kEraseLine, stderr);
  is_visible_ = false;
  next_draw_ = {};
}

}  // namespace ringrun::detail
