// Maps values to pixels, and picks round values to mark.
#pragma once

#include <string>
#include <vector>

#include "launcher/modes/common/report/plot.hpp"

namespace ringrun::detail {

std::string format_in(Unit unit, double value);  // "2.5 ms", with no trailing zeros

bool can_show(const Axis& axis, double value);

class AxisScale {
 public:
  // Covers the `values` that the axis can show, with at most about `most_ticks` ticks.
  AxisScale(const Axis& axis, const std::vector<double>& values, double first_pixel,
            double last_pixel, int most_ticks);

  double pixel(double value) const;
  const std::vector<double>& ticks() const { return ticks_; }

 private:
  void choose_linear_ticks(Unit unit, int most_ticks);
  void choose_decimal_ticks(int most_ticks);
  void choose_binary_ticks(int most_ticks);

  bool logarithmic_;
  double first_pixel_;
  double last_pixel_;
  double least_;
  double most_;
  std::vector<double> ticks_;
};

}  // namespace ringrun::detail
