#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/common/report/table.hpp"
#include "launcher/modes/tune/rules.hpp"

namespace ringrun::detail {
namespace {

BenchSettings default_tuning_settings() {
  using enum Collective;
  BenchSettings settings{.collectives = {all_reduce, reduce_scatter, all_gather, broadcast, reduce,
                                         all_to_all, barrier},
                         .seconds = 0.02,
                         .tuning_rounds = 3};
  for (std::uint64_t bytes = 16; bytes <= 16 * kMiB; bytes *= 4) settings.sizes.push_back(bytes);
  return settings;
}

std::vector<TuningRule> existing_rules(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || status.st_size == 0) return {};
  return load_tuning(path);
}

std::vector<Comparison> compare_algorithms(const LaunchOptions& options, const Job& job,
                                           const BenchSettings& settings) {
  std::vector<Comparison> comparisons;
  Progress progress;
  double rounds_begun = 0;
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
    if (!measurement.forced) ++rounds_begun;
    progress.show(measurement.point(), rounds_begun,
                  double(settings.count_points()) * settings.tuning_rounds);
  });
  return comparisons;
}

double gain_of(const Comparison& comparison) {
  return comparison.median_us(comparison.built_in.algorithm) /
         comparison.median_us(comparison.chosen());
}

void print_comparisons(const std::vector<Comparison>& comparisons) {
  Table table({{"collective", Align::left},
               {"size"},
               {"built in", Align::left},
               {"median"},
               {"chosen", Align::left},
               {"median"},
               {"gain"}});
  for (const Comparison& comparison : comparisons) {
    const Measurement& point = comparison.built_in;
    table.add_row({std::string(key_of(point.collective)), format_bytes(point.bytes),
                   point.algorithm, format_microseconds(comparison.median_us(point.algorithm)),
                   comparison.chosen(),
                   format_microseconds(comparison.median_us(comparison.chosen())),
                   format_fixed(gain_of(comparison), 2) + "x"});
  }
  table.print();
}

nlohmann::ordered_json tuning_document(const std::vector<Comparison>& comparisons,
                                       const std::string& path) {
  auto results = nlohmann::ordered_json::array();
  for (const Comparison& comparison : comparisons) {
    nlohmann::ordered_json medians;
    for (const auto& [algorithm, times] : comparison.times_us) {
      medians[algorithm] = comparison.median_us(algorithm);
    }
    results.push_back({{"collective", key_of(comparison.built_in.collective)},
                       {"bytes", comparison.built_in.bytes},
                       {"built_in", comparison.built_in.algorithm},
                       {"algorithm", comparison.chosen()},
                       {"median_us", std::move(medians)}});
  }
  return {{"ranks", comparisons.at(0).built_in.ranks},
          {"hosts", comparisons.at(0).built_in.hosts},
          {"file", path},
          {"results", std::move(results)}};
}

LinePlot tuning_plot(const std::vector<Comparison>& comparisons) {
  LinePlot plot{fmt::format("Gain from tuning on {} ranks", comparisons.at(0).built_in.ranks),
                "the built-in algorithm's time over the chosen one's",
                {"size", Unit::bytes, true},
                {"gain", Unit::ratio}};
  for (const Comparison& comparison : comparisons) {
    const Measurement& point = comparison.built_in;
    if (point.bytes > 0)
      plot.add(key_of(point.collective), {double(point.bytes), gain_of(comparison)});
  }
  return plot;
}

}  // namespace

int run_tune(CommandLine& command) {
  BenchSettings settings = default_tuning_settings();
  LaunchOptions options;
  std::string path = "ringrun-tuning.json";
  std::string plot_path;
  command.json_flag();
  command.text("-o,--output", "FILE", "The table to write or update; default " + path, path);
  declare_what_to_measure(command, settings);
  declare_tuning_rounds(command, settings);
  command.text("--plot", "FILE.svg", "Plot the gain at each size", plot_path);
  add_launch_options(command, options);
  if (!command.parse()) return 0;

  if (!options.runtime.algorithm.empty() || !options.runtime.schedule_files.empty()) {
    throw Error(Fault::invalid_argument, "--algorithm and --schedule leave nothing to tune",
                "leave them and their RINGRUN_ variables out, or use `ringrun bench`");
  }
  if (command.given("--tuning")) {
    throw Error(Fault::invalid_argument,
                "tune compares with the built-in choice, not with --tuning",
                "name the table to update with -o");
  }
  check_writable(path);
  check_writable(plot_path);
  existing_rules(path);                      // another kind of file is refused before the measuring
  options.variables["RINGRUN_TUNING"] = "";  // the reference is the built-in choice
  std::sort(settings.sizes.begin(), settings.sizes.end());

  const Job job = make_bench_job(options, settings);
  if (options.dry_run) return print_dry_run(command, options, job);

  const std::vector<Comparison> comparisons = compare_algorithms(options, job, settings);
  // Read again, as a run for other hosts may have added its rules meanwhile.
  write_file(path, format_tuning(merge_rules(existing_rules(path), make_rules(comparisons))));
  if (!plot_path.empty()) write_file(plot_path, to_svg(tuning_plot(comparisons)));
  if (command.json()) {
    print_json(tuning_document(comparisons, path));
  } else {
    print_comparisons(comparisons);
    print_text(fmt::format("\nWrote {}. Jobs load it with --tuning.\n", quote(path)));
  }
  return 0;
}

}  // namespace ringrun::detail
