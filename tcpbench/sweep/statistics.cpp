#include "tcpbench/sweep/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace ringrun::detail::tcpbench {

double percentile(std::vector<double> values, double percent) {
  if (values.empty()) return 0;
  const auto count = static_cast<double>(values.size());
  const auto rank = static_cast<long>(std::clamp(std::ceil(percent * count / 100), 1.0, count));
  std::nth_element(values.begin(), values.begin() + rank - 1, values.end());
  return values[rank - 1];
}

double relative_deviation(const std::vector<double>& values) {
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  if (values.size() < 2 || sum <= 0) return 1;
  const auto count = static_cast<double>(values.size());
  const double mean = sum / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (count - 1)) / mean;
}

double relative_margin(const std::vector<double>& values) {
  // Student's t for 1 to 5 degrees of freedom. Beyond them the formula is within 1%.
  constexpr std::array kStudent{12.71, 4.30, 3.18, 2.78, 2.57};
  if (values.size() < 2) return 1;
  const std::size_t degrees = values.size() - 1;
  const double factor = degrees <= kStudent.size()
                            ? kStudent[degrees - 1]
                            : 1.96 + 2.4 / (static_cast<double>(degrees) - 1);
  return std::min(1.0, factor * relative_deviation(values) / std::sqrt(values.size()));
}

}  // namespace ringrun::detail::tcpbench
