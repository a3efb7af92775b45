#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/log.hpp"
#include "collectives/msccl/load.hpp"
#include "launcher/modes/bench/measurement.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/common/report/table.hpp"

namespace ringrun::detail {
namespace {

struct BenchRow : Measurement {
  Protocol requested_protocol;
};

std::vector<Protocol> parse_protocols(std::string_view list, std::string_view what) {
  const auto table = option_table();
  const auto spec = std::ranges::find(table, "protocol", &OptionSpec::name);
  std::vector<Protocol> protocols;
  for (const std::string_view name : split(list, ',')) {
    Options options;
    spec->apply(options, trim(name), what);
    protocols.push_back(options.protocol);
  }
  return protocols;
}

// A schedule fixes the collective, the rank count and the root. Other calls would not use it.
void fit_to_schedules(const CommandLine& command, LaunchOptions& options, BenchSettings& settings) {
  const std::vector<std::string>& paths = options.runtime.schedule_files;
  const std::vector<LoadedSchedule> loaded = load_schedules(paths);
  std::vector<Collective> served;
  std::optional<int> root;
  if (command.given("--root")) root = settings.root;
  for (std::size_t index = 0; index < loaded.size(); ++index) {
    const LoadedSchedule& schedule = loaded[index];
    const auto require = [&](std::optional<int>& value, int wanted, const std::string& fact,
                             std::string_view flag) {
      if (!value) value = wanted;
      if (value == wanted) return;
      throw Error(Fault::invalid_argument,
                  fmt::format("the schedule {} is for {}", quote(paths[index]), fact),
                  fmt::format("give {} {}, or another schedule", flag, wanted));
    };
    const int ranks = schedule.ranks;
    require(options.ranks, ranks, fmt::format("{} ranks", ranks), "-np");
    if (has_root(schedule.collective)) {
      require(root, schedule.root, fmt::format("root {}", schedule.root), "--root");
    }
    served.push_back(schedule.collective);
  }
  settings.root = root.value_or(0);
  if (!command.given("--collective")) settings.collectives = served;
  if (std::ranges::is_permutation(settings.collectives, served) && settings.exchanges.empty())
    return;
  const std::string keys = join_keys(served);
  throw Error(Fault::invalid_argument, "--schedule is for " + keys,
              fmt::format("give --collective {}, or a schedule for each collective", keys));
}

void warn_if_choice_unused(const Options& runtime, const std::vector<BenchRow>& rows) {
  const bool has_schedule = !runtime.schedule_files.empty();
  const std::string wanted = has_schedule ? "schedule" : runtime.algorithm;
  const auto differs = [&wanted](const BenchRow& row) {
    return row.algorithm != wanted && row.exchange != Exchange::send_receive;
  };
  const auto first = std::ranges::find_if(rows, differs);
  if (wanted.empty() || first == rows.end()) return;
  log_warning(fmt::format("{} was not used for {} of {} results, which it cannot serve; {} ran {}",
                          has_schedule ? "--schedule" : "--algorithm " + wanted,
                          std::ranges::count_if(rows, differs), rows.size(), first->point(),
                          quote(first->algorithm)));
}

Table make_bench_table() {
  return Table({{"collective", Align::left, 14},
                {"size", Align::right, 9},
                {"op", Align::left, 11},
                {"median", Align::right, 8},
                {"p99", Align::right, 8},
                {"alg rate", Align::right, 10},
                {"bus rate", Align::right, 10},
                {"result", Align::left},
                {"transport", Align::left},
                {"protocol", Align::left, 10},
                {"algorithm", Align::left}});
}

std::vector<std::string> bench_cells(const Measurement& row) {
  return {std::string(row.key()),
          format_bytes(row.bytes),
          row.op.empty() ? "-" : row.op,
          format_microseconds(row.median_us),
          format_microseconds(row.p99_us),
          format_bytes_per_second(row.algorithm_bytes_per_second()),
          format_bytes_per_second(row.bus_bytes_per_second()),
          row.verified ? "right" : "WRONG",
          row.transport,
          row.protocol,
          row.algorithm};
}

nlohmann::ordered_json bench_document(const BenchSettings& settings,
                                      const std::vector<BenchRow>& rows) {
  auto results = nlohmann::ordered_json::array();
  for (const BenchRow& row : rows) {
    results.push_back(
        {{"collective", row.key()},
         {"op", row.op.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(row.op)},
         {"bytes", row.bytes},
         {"requested_bytes", row.requested_bytes},
         {"transport", row.transport},
         {"protocol", row.protocol},
         {"algorithm", row.algorithm},
         {"iterations", row.iterations},
         {"median_us", row.median_us},
         {"p99_us", row.p99_us},
         {"algorithm_bytes_per_second", row.algorithm_bytes_per_second()},
         {"bus_bytes_per_second", row.bus_bytes_per_second()},
         {"verified", row.verified}});
  }
  return {{"ranks", rows.at(0).ranks},
          {"hosts", rows.at(0).hosts},
          {"type", settings.type},
          {"results", std::move(results)}};
}

// The time, and below it the two bandwidths.
std::string bench_plot(const BenchSettings& settings, const std::vector<BenchRow>& rows) {
  const bool is_one_collective = settings.collectives.size() + settings.exchanges.size() == 1;
  const BenchRow& first = rows.at(0);
  const Axis size{"size", Unit::bytes, true};
  LinePlot times{
      fmt::format("{} on {} ranks over {}", is_one_collective ? first.key() : "Collectives",
                  first.ranks, first.transport),
      settings.type + "; from the median time of the slowest rank",
      size,
      {"time", Unit::microseconds, true}};
  std::vector<LinePlot> rates{{.x = size, .y = {"algorithm bandwidth", Unit::bytes_per_second}},
                              {.x = size, .y = {"bus bandwidth", Unit::bytes_per_second}}};
  for (const BenchRow& row : rows) {
    std::string name(name_of(row.requested_protocol));
    if (settings.ops.size() != 1 && !row.op.empty()) name.insert(0, ", ").insert(0, row.op);
    if (!is_one_collective) name.insert(0, ", ").insert(0, row.key());
    times.add(name, {double(row.bytes), row.median_us});
    rates[0].add(name, {double(row.bytes), row.algorithm_bytes_per_second()});
    rates[1].add(name, {double(row.bytes), row.bus_bytes_per_second()});
  }
  return to_svg(times, rates);
}

}  // namespace

int run_bench(CommandLine& command) {
  BenchSettings settings{.sizes = parse_byte_list("8:16M", "--sizes")};
  LaunchOptions options;
  std::vector<Protocol> protocols;
  std::string plot_path;
  command.json_flag();
  declare_what_to_measure(command, settings);
  declare_how_to_call(command, settings);
  command.list("--protocol", "LIST", "auto, eager, rendezvous, or several to run in turn",
               [&](auto value, auto what) { protocols = parse_protocols(value, what); });
  command.text("--plot", "FILE.svg",
               "Plot times and bandwidths; by default of eager against rendezvous", plot_path);
  add_launch_options(command, options);
  if (!command.parse()) return 0;

  check_writable(plot_path);
  if (!options.runtime.schedule_files.empty()) fit_to_schedules(command, options, settings);
  if (protocols.empty()) {
    protocols = {options.runtime.protocol};
    if (!plot_path.empty() && protocols[0] == Protocol::automatic) {
      protocols = {Protocol::eager, Protocol::rendezvous};
    }
  }
  const Job job = make_bench_job(options, settings);
  if (settings.root >= job.placement.size()) {
    throw Error(Fault::invalid_argument, fmt::format("--root cannot be {}", settings.root),
                fmt::format("give a rank from 0 to {}", job.placement.size() - 1));
  }
  if (options.dry_run) return print_dry_run(command, options, job);

  std::vector<BenchRow> rows;
  Table table = make_bench_table();
  for (const Protocol protocol : protocols) {
    options.runtime.protocol = protocol;
    options.variables["RINGRUN_PROTOCOL"] = name_of(protocol);
    Progress progress;
    run_bench_job(options, job, [&](const Measurement& measurement) {
      rows.push_back({measurement, protocol});
      // The library tells only how its collectives were sent.
      if (measurement.exchange == Exchange::send_receive) rows.back().protocol = name_of(protocol);
      if (!command.json()) {
        progress.clear();
        table.add_row(bench_cells(rows.back()));
        table.print();
      }
      progress.show("measured " + measurement.point(), double(rows.size()),
                    double(settings.count_points() * protocols.size()));
    });
  }

  warn_if_choice_unused(options.runtime, rows);
  if (!plot_path.empty()) write_file(plot_path, bench_plot(settings, rows));
  if (command.json()) print_json(bench_document(settings, rows));
  for (const BenchRow& row : rows) {
    if (row.verified) continue;
    log_error(fmt::format("{} gave a wrong result over {}; check the hosts with `ringrun doctor`",
                          row.point(), row.transport));
    return 1;
  }
  return 0;
}

}  // namespace ringrun::detail
