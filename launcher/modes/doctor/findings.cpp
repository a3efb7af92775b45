#include "launcher/modes/doctor/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ringrun::detail::doctor {

const char* name_of(Severity severity) {
  constexpr std::array kNames{"note", "warning", "fault"};
  return kNames.at(static_cast<std::size_t>(severity));
}

std::string format_rate(double bits_per_second) {
  return bits_per_second >= 999.5e6 ? fmt::format("{:.3g} Gbit/s", bits_per_second / 1e9)
                                    : fmt::format("{:.3g} Mbit/s", bits_per_second / 1e6);
}

std::vector<Finding> analyse(const Examination& examination, const Baseline* baseline) {
  std::vector<Finding> findings = analyse_hosts(examination);
  for (Finding& finding : analyse_paths(examination, baseline))
    findings.push_back(std::move(finding));
  for (Finding& finding : analyse_uplinks(examination)) findings.push_back(std::move(finding));
  std::stable_sort(findings.begin(), findings.end(),
                   [](auto& left, auto& right) { return left.severity > right.severity; });
  return findings;
}

std::vector<Pair> doubtful_paths(const Examination& examination, const Baseline* baseline) {
  std::vector<Pair> doubtful;
  for (const Finding& finding : analyse_paths(examination, baseline)) {
    for (const Pair pair : finding.paths) {
      if (finding.severity == Severity::fault && !examination.find(pair.from, pair.to)->confirmed) {
        doubtful.push_back(pair);
      }
    }
  }
  return doubtful;
}

}  // namespace ringrun::detail::doctor
