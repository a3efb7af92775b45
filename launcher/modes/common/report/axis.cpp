#include "launcher/modes/common/report/axis.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "launcher/modes/common/report/format.hpp"

namespace ringrun::detail {
namespace {

// Far from overflow, so that rounding a range outwards is always possible.
constexpr double kLargestShown = 1e18;
constexpr double kSmallestShown = 1e-18;
constexpr double kRoundingSlack = 1e-9;

std::string without_trailing_zeros(std::string text) {
  const std::size_t point = text.find('.');
  if (point == std::string::npos) return text;
  const std::size_t end = std::min(text.find(' '), text.size());
  std::size_t kept = text.find_last_not_of('0', end - 1) + 1;
  if (kept == point + 1) kept = point;
  return text.erase(kept, end - kept);
}

// The nearest of ..., 0.5, 1, 2, 5, 10, ... that is no less than the value, or no greater.
double round_up_to_125(double value) {
  const double decade = std::pow(10, std::floor(std::log10(value)));
  for (const double digit : {1, 2, 5}) {
    if (digit * decade >= value * (1 - kRoundingSlack)) return digit * decade;
  }
  return 10 * decade;
}

double round_down_to_125(double value) { return 1 / round_up_to_125(1 / value); }

}  // namespace

std::string format_in(Unit unit, double value) {
  if (value == 0) return "0";
  switch (unit) {
    case Unit::bytes:
      if (value < 1 || value > kLargestShown) break;
      return format_bytes(std::llround(value));
    case Unit::microseconds: return without_trailing_zeros(format_microseconds(value));
    case Unit::bits_per_second: return without_trailing_zeros(format_bits_per_second(value));
    case Unit::bytes_per_second: return without_trailing_zeros(format_bytes_per_second(value));
    case Unit::ratio: return without_trailing_zeros(format_significant(value)) + "x";
    case Unit::none: break;
  }
  return without_trailing_zeros(format_significant(value));
}

bool can_show(const Axis& axis, double value) {
  return value <= kLargestShown && value >= (axis.logarithmic ? kSmallestShown : -kLargestShown);
}

AxisScale::AxisScale(const Axis& axis, const std::vector<double>& values, double first_pixel,
                     double last_pixel, int most_ticks)
    : logarithmic_(axis.logarithmic),
      first_pixel_(first_pixel),
      last_pixel_(last_pixel),
      least_(logarithmic_ ? kLargestShown : 0),
      most_(0) {
  for (const double value : values) {
    if (!can_show(axis, value)) continue;
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
  }
  if (!logarithmic_) {
    if (most_ - least_ < kSmallestShown) most_ = least_ + 1;
    choose_linear_ticks(axis.unit, most_ticks);
    return;
  }
  if (most_ == 0) least_ = most_ = 1;
  if (most_ < least_ * 1.01) {
    least_ /= 2;
    most_ *= 2;
  }
  if (axis.unit == Unit::bytes) {
    choose_binary_ticks(most_ticks);
  } else {
    choose_decimal_ticks(most_ticks);
  }
}

double AxisScale::pixel(double value) const {
  const double fraction = logarithmic_ ? std::log(value / least_) / std::log(most_ / least_)
                                       : (value - least_) / (most_ - least_);
  return first_pixel_ + fraction * (last_pixel_ - first_pixel_);
}

void AxisScale::choose_linear_ticks(Unit unit, int most_ticks) {
  const double least_step = (most_ - least_) / most_ticks;
  const double step = unit == Unit::bytes ? std::exp2(std::ceil(std::log2(least_step)))
                                          : round_up_to_125(least_step);
  const auto first = static_cast<int>(std::floor(least_ / step + kRoundingSlack));
  const auto last = static_cast<int>(std::ceil(most_ / step - kRoundingSlack));
  for (int index = first; index <= last; ++index) ticks_.push_back(index * step);
  least_ = ticks_.front();
  most_ = ticks_.back();
}

void AxisScale::choose_decimal_ticks(int most_ticks) {
  least_ = round_down_to_125(least_);
  most_ = round_up_to_125(most_);
  const double decades = std::log10(most_ / least_);
  const bool marks_digits = decades * 3 <= most_ticks;
  const int stride = std::max(1, static_cast<int>(std::ceil(decades / most_ticks)));
  for (auto power = static_cast<int>(std::floor(std::log10(least_)));
       power <= std::log10(most_) + kRoundingSlack; power += stride) {
    for (const double digit : {1, 2, 5}) {
      const double tick = digit * std::pow(10, power);
      const bool is_inside =
          tick >= least_ * (1 - kRoundingSlack) && tick <= most_ * (1 + kRoundingSlack);
      if (is_inside && (digit == 1 || marks_digits)) ticks_.push_back(tick);
    }
  }
}

void AxisScale::choose_binary_ticks(int most_ticks) {
  const auto first = static_cast<int>(std::floor(std::log2(least_)));
  const auto last = static_cast<int>(std::ceil(std::log2(most_)));
  const int stride = (last - first + most_ticks - 1) / most_ticks;
  for (int power = first; power <= last; power += stride) ticks_.push_back(std::exp2(power));
  least_ = std::exp2(first);
  most_ = std::exp2(last);
}

}  // namespace ringrun::detail
