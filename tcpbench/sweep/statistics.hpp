#pragma once

#include <vector>

namespace ringrun::detail::tcpbench {

// By the nearest-rank method, so it is one of the values. 0 if there is none.
double percentile(std::vector<double> values, double percent);

// Both are fractions of the mean, and 1 for fewer than two values.
double relative_deviation(const std::vector<double>& values);
double relative_margin(const std::vector<double>& values);  // of the mean's 95% confidence interval

}  // namespace ringrun::detail::tcpbench
