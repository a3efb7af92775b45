#include "launcher/modes/tune/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ringrun::detail {
namespace {

constexpr double kLeastGain = 1.05;

bool same_calls(const TuningRule& left, const TuningRule& right) {
  return left.collective == right.collective && left.ranks == right.ranks &&
         left.hosts == right.hosts;
}

// Neighbouring sizes often get the same schedule, which the table then holds once.
std::string add_schedule(TuningTable& table, const Comparison& comparison,
                         const std::vector<std::string>& placement) {
  const std::string& xml = comparison.schedule->xml;
  const auto same = std::ranges::find(table.schedules, xml, &TableSchedule::xml);
  if (same != table.schedules.end()) return same->name;
  const Measurement& point = comparison.built_in;
  table.schedules.push_back(
      {fmt::format("{} of {} bytes, {} ranks on {} hosts", key_of(point.collective), point.bytes,
                   point.ranks, point.hosts),
       placement, xml});
  return table.schedules.back().name;
}

}  // namespace

double Comparison::median_us(const std::string& algorithm) const {
  return percentile(times_us.at(algorithm), 0.5);
}

std::optional<double> Comparison::schedule_median_us() const {
  const std::string name(kScheduleAlgorithm);
  return times_us.contains(name) ? std::optional(median_us(name)) : std::nullopt;
}

std::string Comparison::best_algorithm() const {
  std::string best = built_in.algorithm;
  double to_beat_us = median_us(best) / kLeastGain;
  for (const auto& [algorithm, times] : times_us) {
    if (algorithm == kScheduleAlgorithm || median_us(algorithm) >= to_beat_us) continue;
    best = algorithm;
    to_beat_us = median_us(algorithm);
  }
  return best;
}

std::string Comparison::chosen() const {
  const std::string best = best_algorithm();
  const std::optional<double> schedule_us = schedule_median_us();
  const bool wins = schedule_us && *schedule_us < median_us(best) / kLeastGain;
  return wins ? std::string(kScheduleAlgorithm) : best;
}

TuningTable make_table(const std::vector<Comparison>& comparisons,
                       const std::vector<std::string>& placement) {
  TuningTable table;
  std::vector<TuningRule>& rules = table.rules;
  for (auto comparison = comparisons.begin(); comparison != comparisons.end(); ++comparison) {
    const Measurement& point = comparison->built_in;
    TuningRule rule{point.collective, point.ranks, point.hosts, 2 * point.bytes,
                    comparison->best_algorithm()};
    if (const auto next = comparison + 1;
        next != comparisons.end() && next->built_in.collective == point.collective) {
      rule.max_bytes = std::uint64_t(std::sqrt(double(point.bytes) * double(next->built_in.bytes)));
    }
    if (comparison->chosen() == kScheduleAlgorithm)
      rule.schedule = add_schedule(table, *comparison, placement);
    if (rules.empty() || !same_calls(rules.back(), rule)) {
      if (comparison->schedule) rule.min_bytes = point.bytes / 2;
    } else if (rules.back().algorithm == rule.algorithm && rules.back().schedule == rule.schedule) {
      rule.min_bytes = rules.back().min_bytes;
      rules.pop_back();
    } else if (rules.back().min_bytes != 0) {
      rule.min_bytes = rules.back().max_bytes + 1;
    }
    rules.push_back(rule);
  }
  return table;
}

TuningTable merge_tables(TuningTable old_table, TuningTable new_table) {
  for (const TuningRule& rule : new_table.rules) {
    std::erase_if(old_table.rules,
                  [&rule](const TuningRule& old) { return same_calls(old, rule); });
  }
  std::erase_if(old_table.schedules, [&old_table](const TableSchedule& schedule) {
    return std::ranges::count(old_table.rules, schedule.name, &TuningRule::schedule) == 0;
  });
  std::ranges::move(new_table.rules, std::back_inserter(old_table.rules));
  std::ranges::move(new_table.schedules, std::back_inserter(old_table.schedules));
  return old_table;
}

}  // namespace ringrun::detail
