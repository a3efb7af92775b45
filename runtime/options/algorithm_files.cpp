#include "runtime/options/algorithm_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "collectives/msccl/xml.hpp"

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

std::string describe_missing_rule(const std::string& path, std::span<const TuningRule> rules,
                                  int ranks, int hosts) {
  std::string shape = describe_job_shape(ranks, hosts);
  if (!rules.empty())
    shape +=
        fmt::format(" (its first is for {})", describe_job_shape(rules[0].ranks, rules[0].hosts));
  return fmt::format(
      "the tuning table {} has no rule for this job's {}, so calls of all ranks get the "
      "built-in choice; run `ringrun tune` with this job's hosts and -np",
      quote(path), shape);
}

}  // namespace

void warn_of_unfit_schedules(const Options& options, std::span<const LoadedSchedule> schedules,
                             int ranks) {
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    warn_of_unfit_schedule(options.schedule_files.at(index), schedules[index], ranks);
  }
}

std::string describe_unfit_table(const std::string& path, const TuningTable& table,
                                 const std::vector<std::string>& placement, int hosts) {
  const int ranks = static_cast<int>(placement.size());
  bool suits = std::ranges::count(table.schedules, placement, &TableSchedule::placement) > 0;
  for (const TuningRule& rule : table.rules) {
    if (rule.ranks != ranks || rule.hosts != hosts) continue;
    suits = true;
    const auto schedule = std::ranges::find(table.schedules, rule.schedule, &TableSchedule::name);
    if (schedule == table.schedules.end()) continue;
    const auto [here, there] = std::ranges::mismatch(placement, schedule->placement);
    if (here == placement.end() || there == schedule->placement.end()) continue;
    return fmt::format(
        "the schedule for {} in the tuning table {} was made for another placement, with rank {} "
        "on {} and not on {}, so a built-in algorithm runs in its place; run `ringrun tune "
        "--synthesize` with this job's hosts",
        name_of(rule.collective), quote(path), here - placement.begin(), quote(*there),
        quote(*here));
  }
  return suits ? "" : describe_missing_rule(path, table.rules, ranks, hosts);
}

LoadedSchedule verify_table_schedule(const std::string& path, const TableSchedule& schedule,
                                     std::span<const TuningRule> rules) {
  const std::string label = fmt::format("{} (schedule {})", path, quote(schedule.name));
  const auto refuse = [&label](const std::string& what) {
    throw Error(Fault::invalid_argument, fmt::format("{} {}", label, what),
                "write the table again with `ringrun tune --synthesize`");
  };
  const CheckedXml checked = read_msccl(schedule.xml, label);
  if (!checked.verification.valid())
    refuse("is a wrong schedule: " + checked.verification.problems[0].message);
  LoadedSchedule loaded(checked.schedule, checked.verification.facts);
  if (std::ssize(schedule.placement) != loaded.ranks) {
    refuse(fmt::format("is for {}, but its placement has {}", describe_calls(loaded),
                       schedule.placement.size()));
  }
  for (const TuningRule& rule : rules) {
    if (rule.schedule != schedule.name) continue;
    if (rule.collective == loaded.collective && rule.ranks == loaded.ranks) continue;
    refuse(fmt::format("is for {}, but a rule names it for {} on {}", describe_calls(loaded),
                       name_of(rule.collective), rule.ranks));
  }
  return loaded;
}

}  // namespace ringrun::detail
