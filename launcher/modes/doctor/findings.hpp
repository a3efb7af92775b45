// Analyses an examination. These are pure functions; docs/doctor.md states their thresholds.
#pragma once

#include <string>
#include <vector>

#include "launcher/modes/doctor/baseline.hpp"
#include "launcher/modes/doctor/rounds.hpp"

namespace ringrun::detail::doctor {

inline constexpr double kSlowShare = 0.6;  // of the rate that is expected

enum class Severity { note, warning, fault };
const char* name_of(Severity severity);

struct Finding {
  Severity severity = Severity::note;
  std::string host;  // empty if it is about no host in particular
  std::string peer;  // the other end, if it is about one link
  std::string message;
  std::vector<Pair> paths;  // the measurements behind it
};

// The worst come first.
std::vector<Finding> analyse(const Examination& examination, const Baseline* baseline = nullptr);

// The paths behind faults that noise may have caused, and that should be measured again.
std::vector<Pair> doubtful_paths(const Examination& examination, const Baseline* baseline);

std::string format_rate(double bits_per_second);

// The parts of analyse().
std::vector<Finding> analyse_uplinks(const Examination& examination);
std::vector<Finding> analyse_hosts(const Examination& examination);
std::vector<Finding> analyse_paths(const Examination& examination, const Baseline* baseline);

}  // namespace ringrun::detail::doctor
