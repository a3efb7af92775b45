#include "runtime/options/algorithm_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

std::string describe_job_shape(int ranks, int hosts) {
  return fmt::format("{} rank{} on {} host{}", ranks, ranks == 1 ? "" : "s", hosts,
                     hosts == 1 ? "" : "s");
}

void warn_of_unfit_schedule(const std::string& path, const LoadedSchedule& loaded, int ranks) {
  if (loaded.ranks != ranks) {
    log_warning(fmt::format(
        "the schedule {} is for {}, so calls of all this job's {} get the built-in choice; make "
        "one for them with `ringrun synth`",
        quote(path), describe_calls(loaded), ranks));
  } else if (!loaded.facts.same_bits) {
    log_notice(fmt::format(
        "the schedule {} reduces in another order on each rank, so floating-point results may "
        "differ between ranks",
        quote(path)));
  }
}

void warn_of_unfit_table(const std::string& path, std::span<const TuningRule> rules, int ranks,
                         int hosts) {
  const auto fits = [&](const TuningRule& rule) {
    return rule.ranks == ranks && rule.hosts == hosts;
  };
  if (std::ranges::any_of(rules, fits)) return;
  std::string shape = describe_job_shape(ranks, hosts);
  if (!rules.empty())
    shape +=
        fmt::format(" (its first is for {})", describe_job_shape(rules[0].ranks, rules[0].hosts));
  log_warning(fmt::format(
      "the tuning table {} has no rule for this job's {}, so calls of all ranks get the "
      "built-in choice; run `ringrun tune` with this job's hosts and -np",
      quote(path), shape));
}

}  // namespace

void warn_of_unfit_files(const Options& options, std::span<const LoadedSchedule> schedules,
                         std::span<const TuningRule> tuning, int ranks, int hosts) {
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    warn_of_unfit_schedule(options.schedule_files.at(index), schedules[index], ranks);
  }
  if (!options.tuning_file.empty()) warn_of_unfit_table(options.tuning_file, tuning, ranks, hosts);
}

}  // namespace ringrun::detail
