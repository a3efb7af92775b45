#include "launcher/modes/tune/rules.hpp"

#include <algorithm>
#include <cmath>

namespace ringrun::detail {
namespace {

constexpr double kLeastGain = 1.05;

bool same_calls(const TuningRule& left, const TuningRule& right) {
  return left.collective == right.collective && left.ranks == right.ranks &&
         left.hosts == right.hosts;
}

}  // namespace

double Comparison::median_us(const std::string& algorithm) const {
  return percentile(times_us.at(algorithm), 0.5);
}

std::string Comparison::chosen() const {
  std::string best = built_in.algorithm;
  double to_beat_us = median_us(best) / kLeastGain;
  for (const auto& [algorithm, times] : times_us) {
    if (median_us(algorithm) >= to_beat_us) continue;
    best = algorithm;
    to_beat_us = median_us(algorithm);
  }
  return best;
}

std::vector<TuningRule> make_rules(const std::vector<Comparison>& comparisons) {
  std::vector<TuningRule> rules;
  for (auto comparison = comparisons.begin(); comparison != comparisons.end(); ++comparison) {
    const Measurement& point = comparison->built_in;
    TuningRule rule{point.collective, point.ranks, point.hosts, 2 * point.bytes,
                    comparison->chosen()};
    if (const auto next = comparison + 1;
        next != comparisons.end() && next->built_in.collective == point.collective) {
      rule.max_bytes = std::uint64_t(std::sqrt(double(point.bytes) * double(next->built_in.bytes)));
    }
    if (!rules.empty() && same_calls(rules.back(), rule) &&
        rules.back().algorithm == rule.algorithm) {
      rules.pop_back();
    }
    rules.push_back(rule);
  }
  return rules;
}

std::vector<TuningRule> merge_rules(std::vector<TuningRule> old_rules,
                                    const std::vector<TuningRule>& new_rules) {
  for (const TuningRule& rule : new_rules) {
    std::erase_if(old_rules, [&rule](const TuningRule& old) { return same_calls(old, rule); });
  }
  old_rules.insert(old_rules.end(), new_rules.begin(), new_rules.end());
  return old_rules;
}

}  // namespace ringrun::detail
