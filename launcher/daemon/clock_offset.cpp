#include "launcher/daemon/clock_offset.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

namespace ringrun::detail {

void OffsetBounds::narrow(std::int64_t asked_at_ns, std::int64_t answer_ns,
                          std::int64_t heard_at_ns) {
  least_ns = std::max(least_ns, answer_ns - heard_at_ns);
  most_ns = std::min(most_ns, answer_ns - asked_at_ns);
  taken_at_ns = heard_at_ns;
  ++answers;
}

ClockOffset::ClockOffset(const OffsetBounds& first, const OffsetBounds& last)
    : at_ns_(last.taken_at_ns) {
  const auto middle_of = [](const OffsetBounds& bounds) {
    return std::midpoint(bounds.least_ns, bounds.most_ns);
  };
  const auto error_of = [](const OffsetBounds& bounds) {
    return std::abs(bounds.most_ns - bounds.least_ns) / 2;
  };
  const OffsetBounds both{std::max(first.least_ns, last.least_ns),
                          std::min(first.most_ns, last.most_ns)};
  // Two hosts that were booted apart do not agree so closely, so this is the launcher's own clock.
  if (both.least_ns <= 0 && both.most_ns >= 0) return;
  if (first.answers == 0 || both.least_ns <= both.most_ns) {
    offset_ns_ = middle_of(both);
    error_ns_ = first.answers == 0 ? error_of(last) : std::max(error_of(first), error_of(last));
    return;
  }
  offset_ns_ = middle_of(last);
  drift_ = static_cast<double>(offset_ns_ - middle_of(first)) /
           static_cast<double>(std::max<std::int64_t>(at_ns_ - first.taken_at_ns, 1));
  error_ns_ = std::max(error_of(first), error_of(last));
}

std::int64_t ClockOffset::to_launchers_ns(std::int64_t own_ns) const {
  return own_ns + offset_ns_ + std::llround(drift_ * static_cast<double>(own_ns - at_ns_));
}

}  // namespace ringrun::detail
