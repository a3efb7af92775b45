#include "launcher/modes/tcpbench/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/common/report/table.hpp"
#include "launcher/modes/common/worker_channel.hpp"
#include "tcpbench/sweep/sweep.hpp"

namespace ringrun::detail {
namespace {

using tcpbench::SizeResult;

Placement place_sweep_ends(const LaunchOptions& options) {
  if (options.ranks.value_or(2) != 2) {
    throw Error(Fault::invalid_argument, "a sweep has two ends, so -np can only be 2",
                "use -P for more streams, or `ringrun doctor` for every pair of hosts");
  }
  return place_two_ends(find_hosts(options),
                        "using the first two hosts; `ringrun doctor` tries every pair");
}

std::string sweep_rate_text(double bits_per_second, char unit) {
  const std::size_t power = std::string_view("KMGT").find(static_cast<char>(std::toupper(unit)));
  const bool in_bytes = std::isupper(unit) != 0;
  if (power == std::string_view::npos) {
    return in_bytes ? format_bytes_per_second(bits_per_second / 8)
                    : format_bits_per_second(bits_per_second);
  }
  const double step = std::pow(in_bytes ? 1024.0 : 1000.0, static_cast<double>(power + 1));
  return in_bytes
             ? fmt::format("{} {}iB/s", format_significant(bits_per_second / 8 / step),
                           "KMGT"[power])
             : fmt::format("{} {}bit/s", format_significant(bits_per_second / step), "kMGT"[power]);
}

Table sweep_table(bool udp) {
  constexpr Align kRight = Align::right;
  std::vector<Column> columns{{"size", kRight, 9},     {"rate", kRight, 14},
                              {"margin", kRight, 6},   {"converged", kRight},
                              {"messages", kRight, 9}, {"CPU tx/rx", kRight, 10}};
  const std::vector<const char*> more =
      udp ? std::vector{"lost", "jitter", "reordered", "overflows"}
          : std::vector{"resent", "RTT p50", "p90", "p99"};
  for (const char* heading : more) columns.push_back({heading, kRight, 7});
  return Table(std::move(columns));
}

std::vector<std::string> sweep_cells(const SizeResult& result, bool udp, char unit) {
  std::vector<std::string> cells{
      result.bytes % kKiB == 0 ? format_bytes(result.bytes) : fmt::format("{} B", result.bytes),
      sweep_rate_text(result.bits_per_second, unit),
      format_fixed(result.margin_percent, 1) + "%",
      result.converged ? "yes" : "no",
      std::to_string(result.messages),
      format_fixed(result.sender_cpu_percent, 0) + "/" +
          format_fixed(result.receiver_cpu_percent, 0) + "%"};
  if (udp) {
    cells.insert(
        cells.end(),
        {format_fixed(result.lost_percent, 2) + "%", format_microseconds(result.jitter_ms * 1e3),
         std::to_string(result.out_of_order), std::to_string(result.socket_overflows)});
  } else {
    cells.insert(cells.end(),
                 {std::to_string(result.retransmits), format_microseconds(result.rtt_p50_us),
                  format_microseconds(result.rtt_p90_us), format_microseconds(result.rtt_p99_us)});
  }
  return cells;
}

std::string sweep_heading(const Placement& placement, const tcpbench::Parameters& asked) {
  const std::string& sender = placement.host(asked.reverse ? 1 : 0).name;
  const std::string& receiver = placement.host(asked.reverse ? 0 : 1).name;
  std::string text = asked.udp ? "UDP" : "TCP";
  text += sender == receiver ? fmt::format(" on {}'s loopback", sender)
                             : fmt::format(" from {} to {}", sender, receiver);
  if (asked.bidirectional) text += ", both ways together";
  if (asked.streams > 1) text += fmt::format(", {} streams", asked.streams);
  return printable(text);
}

std::string sweep_plot(const std::string& heading, std::vector<SizeResult> results) {
  std::sort(results.begin(), results.end(), [](auto& a, auto& b) { return a.bytes < b.bytes; });
  Series rates{"received"};
  for (const SizeResult& result : results) {
    rates.points.push_back({static_cast<double>(result.bytes), result.bits_per_second});
  }
  return to_svg(LinePlot{"Rate by message size",
                         heading,
                         {"message size", Unit::bytes, true},
                         {"rate", Unit::bits_per_second},
                         {rates}});
}

}  // namespace

int run_tcpbench_sweep(const CommandLine& command, const TcpbenchFlags& flags) {
  check_writable(flags.plot_file);
  const tcpbench::Parameters& asked = flags.client.parameters;
  Job job{place_sweep_ends(flags.launch), {"tcpbench", "worker"}, /*is_worker=*/true};
  job.command.insert(job.command.end(), command.arguments().begin(), command.arguments().end());
  if (flags.launch.dry_run) return print_dry_run(command, flags.launch, job);
  const std::string heading = sweep_heading(job.placement, asked);

  std::vector<SizeResult> results;
  Table table = sweep_table(asked.udp);
  Progress progress;
  const JobResult outcome = run_workers(flags.launch, job, [&](const WorkerMessage& message) {
    const auto result = message.body.get<SizeResult>();
    progress.clear();
    if (!command.json()) {
      if (results.empty()) print_text(heading + "\n");
      table.add_row(sweep_cells(result, asked.udp, flags.print.unit));
      table.print();
    }
    results.push_back(result);
    progress.show("measuring", static_cast<double>(results.size()),
                  static_cast<double>(flags.sizes.size()));
  });
  progress.clear();
  if (!flags.plot_file.empty() && !results.empty()) {
    write_file(flags.plot_file, sweep_plot(heading, results));
  }
  if (command.json()) {
    print_text(sweep_document(job.placement.host(0).name, job.placement.host(1).name, asked,
                              results, outcome.verdict, outcome.exit_status) +
               "\n");
  }
  return outcome.exit_status;
}

}  // namespace ringrun::detail
