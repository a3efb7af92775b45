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
#include "launcher/modes/common/report/table.hpp"
#include "launcher/modes/doctor/topology_file.hpp"
#include "launcher/modes/tune/trials.hpp"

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

TuningTable existing_table(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || status.st_size == 0) return {};
  return load_tuning(path);
}

double gain_of(const Comparison& comparison) {
  return comparison.median_us(comparison.built_in.algorithm) /
         comparison.median_us(comparison.chosen());
}

void print_comparisons(const std::vector<Comparison>& comparisons, bool with_schedules) {
  std::vector<Column> columns{{"collective", Align::left},
                              {"size"},
                              {"built in", Align::left},
                              {"median"},
                              {"chosen", Align::left},
                              {"median"},
                              {"gain"}};
  if (with_schedules) columns.insert(columns.end(), {{"schedule"}, {"predicted"}});
  Table table(std::move(columns));
  for (const Comparison& comparison : comparisons) {
    const Measurement& point = comparison.built_in;
    std::vector<std::string> cells{std::string(key_of(point.collective)),
                                   format_bytes(point.bytes),
                                   point.algorithm,
                                   format_microseconds(comparison.median_us(point.algorithm)),
                                   comparison.chosen(),
                                   format_microseconds(comparison.median_us(comparison.chosen())),
                                   format_fixed(gain_of(comparison), 2) + "x"};
    if (const std::optional<double> schedule_us = comparison.schedule_median_us()) {
      cells.push_back(format_microseconds(*schedule_us));
      cells.push_back(format_microseconds(comparison.schedule->predicted_us));
    }
    table.add_row(std::move(cells));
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
    if (!comparison.schedule) continue;
    results.back()["method"] = comparison.schedule->method;
    results.back()["predicted_us"] = comparison.schedule->predicted_us;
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
  std::string topology_path;
  bool synthesizes = false;
  command.json_flag();
  command.text("-o,--output", "FILE", "The table to write or update; default " + path, path);
  command.flag("--synthesize", "Measure the network, and also try schedules made for it",
               synthesizes);
  command.text("--save-topology", "FILE", "With --synthesize, write the measured network",
               topology_path);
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
  if (!topology_path.empty() && !synthesizes) {
    throw Error(Fault::invalid_argument, "only --synthesize measures a topology to save",
                "add it, or use `ringrun doctor --save-topology`");
  }
  check_writable(path);
  check_writable(topology_path);
  check_writable(plot_path);
  // Another kind of file is refused before the measuring.
  const std::size_t used_bytes =
      std::min(format_tuning(existing_table(path)).size(), kMaxTuningBytes);
  options.variables["RINGRUN_TUNING"] = "";  // the reference is the built-in choice
  std::sort(settings.sizes.begin(), settings.sizes.end());

  const Job job = make_bench_job(options, settings);
  if (synthesizes) {
    doctor::check_topology_ranks(job.placement.size());
    check_synthesizer();
  }
  if (options.dry_run) return print_dry_run(command, options, job);

  std::vector<Comparison> comparisons;
  if (synthesizes) {
    const std::string topology = measure_topology(options, job.placement);
    if (!topology_path.empty()) write_file(topology_path, topology);
    comparisons =
        compare_with_schedules(options, job, settings, topology, kMaxTuningBytes - used_bytes);
  } else {
    comparisons = compare_algorithms(options, job, settings);
  }
  TuningTable table = make_table(comparisons, job.placement.host_names());
  // Read again, as a run for other hosts may have added its rules meanwhile.
  write_file(path, format_tuning(merge_tables(existing_table(path), std::move(table))));
  if (!plot_path.empty()) write_file(plot_path, to_svg(tuning_plot(comparisons)));
  if (command.json()) {
    print_json(tuning_document(comparisons, path));
  } else {
    print_comparisons(comparisons, synthesizes);
    print_text(fmt::format("\nWrote {}. Jobs load it with --tuning.\n", quote(path)));
  }
  return 0;
}

}  // namespace ringrun::detail
