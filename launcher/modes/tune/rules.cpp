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

double Contest::median_us(const std::string& algorithm) const {
  return percentile(times_us.at(algorithm), 0.5);
}

std::string Contest::winner() const {
  std::string best = built_in.algorithm;
  double to_beat_us = median_us(best) / kLeastGain;
  for (const auto& [algorithm, times] : times_us) {
    if (median_us(algorithm) >= to_beat_us) continue;
    best = algorithm;
    to_beat_us = median_us(algorithm);
  }
  return best;
}

std::vector<TuningRule> make_rules(const std::vector<Contest>& contests) {
  std::vector<TuningRule> rules;
  for (auto contest = contests.begin(); contest != contests.end(); ++contest) {
    const Measurement& point = contest->built_in;
    TuningRule rule{point.collective, point.ranks, point.hosts, 2 * point.bytes, contest->winner()};
    if (const auto next = contest + 1;
        next != contests.end() && next->built_in.collective == point.collective) {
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
