#pragma once

#include <vector>

namespace ringrun::detail::tcpbench {

// The nearest rank: always one of the values. 0 if there is none.
double percentile(std::vector<double> values, double percent);

// Both are shares of the mean, and 1 where too little is known.
double relative_deviation(const std::vector<double>& values);
double relative_margin(const std::vector<double>& values);  // of the mean's 95% confidence interval

}  // namespace ringrun::detail::tcpbench
