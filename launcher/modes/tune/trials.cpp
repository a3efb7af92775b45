#include "launcher/modes/tune/trials.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "collectives/synthesis/synthesizer.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/doctor/examiner.hpp"
#include "launcher/modes/doctor/topology_file.hpp"

namespace ringrun::detail {
namespace {

constexpr double kNetworkTestSeconds = 0.4;

class Trials {
 public:
  explicit Trials(const BenchSettings& settings)
      : all_rounds_(double(settings.count_points()) * settings.tuning_rounds) {}

  void show(const std::string& activity) {
    progress_.clear();
    progress_.show(activity, rounds_begun_, all_rounds_);
  }
  void warn(const std::string& text) {
    progress_.clear();
    log_warning(text);
  }

  std::vector<Comparison> time(const LaunchOptions& options, const Job& job) {
    std::vector<Comparison> comparisons;
    run_bench_job(options, job, [&](const Measurement& measurement) {
      if (!measurement.verified) {
        throw Error(
            Fault::internal,
            fmt::format("{} by {} gave a wrong result", measurement.point(), measurement.algorithm),
            "check the hosts with `ringrun doctor`");
      }
      if (comparisons.empty() || comparisons.back().built_in.collective != measurement.collective ||
          comparisons.back().built_in.bytes != measurement.bytes) {
        comparisons.push_back({measurement});
      }
      comparisons.back().times_us[measurement.algorithm].push_back(measurement.median_us);
      if (!measurement.forced) ++rounds_begun_;
      progress_.show("timing " + measurement.point(), rounds_begun_, all_rounds_);
    });
    return comparisons;
  }

 private:
  Progress progress_;
  double rounds_begun_ = 0;
  double all_rounds_;
};

// Long calls vary little, so few are timed, and the rounds give the median.
void shorten_for_long_calls(BenchSettings& settings, double predicted_us) {
  constexpr double kLongCallUs = 20e3;
  constexpr double kLeastTimedUs = 100e3;
  if (predicted_us < kLongCallUs) return;
  // Each candidate but the first has made one call already, and a median forgives a cold round.
  settings.warm_up_calls = settings.tuning_rounds > 1 ? 0 : 1;
  settings.iterations =
      std::max(1, int(std::max(kLeastTimedUs, settings.seconds * 1e6) / predicted_us));
}

// The ranks get the schedule as they would in a later job: from the launcher, in a table. This one
// has no rules, so their own choice is the built-in one.
Comparison time_with_schedule(Trials& trials, LaunchOptions options, Job job, BenchSettings point,
                              std::optional<SynthesizedSchedule> schedule) {
  std::optional<MemoryFile> table;
  if (schedule) {
    table.emplace(format_tuning({{}, {{"candidate", job.placement.host_names(), schedule->xml}}}));
    options.variables["RINGRUN_TUNING"] = options.runtime.tuning_file = table->path();
    shorten_for_long_calls(point, schedule->predicted_us);
  }
  job.command = worker_command(point);
  Comparison comparison = trials.time(options, job).at(0);
  comparison.schedule = std::move(schedule);
  return comparison;
}

// As lines of JSON, with some to spare.
std::size_t bytes_in_table(const SynthesizedSchedule& schedule) {
  return schedule.xml.size() + schedule.xml.size() / 4;
}

}  // namespace

std::string measure_topology(const LaunchOptions& options, const Placement& placement) {
  std::vector<Host> hosts;
  std::vector<int> host_of_rank;
  std::map<int, int> numbers;
  for (const int host : placement.host_of_rank) {
    const auto [entry, is_new] = numbers.try_emplace(host, hosts.size());
    if (is_new) hosts.push_back(placement.hosts[host]);
    host_of_rank.push_back(entry->second);
  }
  const doctor::Examination network =
      doctor::Examiner(options, std::move(hosts), kNetworkTestSeconds).map_network();
  if (const std::string why = obstacle_to_topology(network, host_of_rank); !why.empty()) {
    throw Error(Fault::peer_failed, "cannot measure the network, since " + why,
                "check the hosts with `ringrun doctor`");
  }
  return topology_text(network, host_of_rank);
}

std::vector<Comparison> compare_algorithms(const LaunchOptions& options, const Job& job,
                                           const BenchSettings& settings) {
  return Trials(settings).time(options, job);
}

std::vector<Comparison> compare_with_schedules(const LaunchOptions& options, const Job& job,
                                               const BenchSettings& settings,
                                               const std::string& topology_text,
                                               std::size_t room_bytes) {
  const MemoryFile topology(topology_text);
  Trials trials(settings);
  const auto synthesize = [&](Collective collective,
                              std::uint64_t bytes) -> std::optional<SynthesizedSchedule> {
    if (std::ranges::count(synthesis::kSynthesized, collective) == 0 || bytes == 0) return {};
    const std::string point = fmt::format("{} of {}", key_of(collective), format_bytes(bytes));
    trials.show("synthesizing and proving " + point);
    try {
      SynthesizedSchedule made = synthesize_in_child(topology, collective, bytes);
      if (bytes_in_table(made) <= room_bytes) return made;
      trials.warn(
          fmt::format("the table has no room for a schedule for {}; tune fewer --sizes, "
                      "or into another file",
                      point));
    } catch (const Error& error) {
      trials.warn(fmt::format("{} gets no schedule: {}", point, error.what()));
    }
    return {};
  };

  std::vector<Comparison> comparisons;
  for (const Collective collective : settings.collectives) {
    for (const std::uint64_t bytes : settings.sizes_of(collective)) {
      BenchSettings point = settings;
      point.collectives = {collective};
      point.sizes = {bytes};
      Comparison& comparison = comparisons.emplace_back(
          time_with_schedule(trials, options, job, point, synthesize(collective, bytes)));
      if (comparison.chosen() == kScheduleAlgorithm) {
        room_bytes -= bytes_in_table(*comparison.schedule);
      } else if (comparison.schedule) {
        std::string().swap(comparison.schedule->xml);
      }
      // Sizes that round to the same number of elements are one point.
      if (comparisons.size() > 1 && comparisons.rbegin()[1].built_in.collective == collective &&
          comparisons.rbegin()[1].built_in.bytes == comparison.built_in.bytes) {
        comparisons.pop_back();
      }
    }
  }
  return comparisons;
}

}  // namespace ringrun::detail
