#include <fmt/format.h>

#include "base/log.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/common/report/table.hpp"
#include "launcher/modes/common/worker_channel.hpp"
#include "launcher/modes/rdmabench/settings.hpp"

namespace ringrun::detail {
namespace {

using RdmaJson = nlohmann::ordered_json;

Placement place_rdma_ends(const LaunchOptions& options) {
  if (options.ranks.value_or(2) != 2) {
    throw Error(Fault::invalid_argument,
                "rdmabench measures between two ends, so -np can only be 2",
                "leave it out; `ringrun doctor` measures every pair of hosts");
  }
  return place_two_ends(
      find_hosts(options),
      "measuring between the first two hosts; `ringrun doctor` measures every pair");
}

Table make_rdma_table() {
  return Table({{"op", Align::left, 5},
                {"size", Align::right, 9},
                {"bandwidth", Align::right, 12},
                {"messages/s", Align::right, 10},
                {"latency", Align::right, 8},
                {"p99", Align::right, 8},
                {"payloads", Align::left}});
}

std::vector<std::string> rdma_cells(const RdmaJson& row) {
  return {row.at("op"),
          format_bytes(row.at("bytes")),
          format_bits_per_second(row.at("bits_per_second")),
          format_significant(row.at("messages_per_second")),
          format_microseconds(row.at("median_us")),
          format_microseconds(row.at("p99_us")),
          row.at("verified") ? "right" : "WRONG"};
}

LinePlot rdma_plot(const RdmaJson& document) {
  LinePlot plot{document.at("bidir") ? "RDMA bandwidth, both ways" : "RDMA bandwidth",
                document.at("path"),
                {"message size", Unit::bytes, true},
                {"bandwidth", Unit::bits_per_second}};
  for (const RdmaJson& row : document.at("results")) {
    plot.add(row.at("op").get<std::string>(), {row.at("bytes"), row.at("bits_per_second")});
  }
  return plot;
}

}  // namespace

int run_rdmabench(CommandLine& command) {
  RdmaBenchSettings settings;
  LaunchOptions options;
  std::string plot_path;
  command.json_flag();
  settings.declare(command);
  command.text("--plot", "FILE.svg", "Plot the bandwidth against the size", plot_path);
  add_launch_options(command, options);
  if (!command.parse()) return 0;
  check_writable(plot_path);
  const TransportKind transport = options.runtime.transport;
  if (command.given("--transport") && transport != TransportKind::verbs &&
      transport != TransportKind::automatic) {
    throw Error(
        Fault::invalid_argument,
        fmt::format("rdmabench measures RDMA, so --transport cannot be {}", name_of(transport)),
        "use `ringrun tcpbench` or `ringrun bench`");
  }

  const Job job{place_rdma_ends(options), settings.worker_command(), /*is_worker=*/true};
  if (options.dry_run) return print_dry_run(command, options, job);
  // The two ends agree on their steps over TCP, which leaves the device to the measurement.
  options.runtime.transport = TransportKind::tcp;
  options.variables["RINGRUN_TRANSPORT"] = "tcp";

  const std::string& leader = job.placement.host(0).name;
  const std::string& follower = job.placement.host(1).name;
  RdmaJson document{{"hosts", RdmaJson::array({leader, follower})},
                    {"path", ""},
                    {"depth", settings.shape.depth},
                    {"qps", settings.shape.queue_pairs},
                    {"bidir", settings.is_two_way},
                    {"results", RdmaJson::array()}};
  Table table = make_rdma_table();
  Progress progress;
  bool is_right = true;
  const JobResult result = run_workers(options, job, [&](const WorkerMessage& message) {
    progress.clear();
    if (message.kind == "path") {
      document["path"] = message.body;
      const std::string heading =
          fmt::format("{} to {}: {}", leader, follower, message.body.get<std::string>());
      if (!command.json()) print_text(printable(heading) + "\n");
    } else {
      document["results"].push_back(message.body);
      is_right = is_right && message.body.at("verified").get<bool>();
      table.add_row(rdma_cells(message.body));
      if (!command.json()) table.print();
    }
    progress.show("measuring", static_cast<double>(document["results"].size()),
                  static_cast<double>(settings.ops.size() * settings.sizes.size()));
  });
  progress.clear();
  result.throw_if_failed();

  if (!plot_path.empty()) write_file(plot_path, to_svg(rdma_plot(document)));
  if (command.json()) print_json(document);
  if (is_right) return 0;
  log_error("payloads arrived changed; check both hosts' memory and adapters");
  return 1;
}

}  // namespace ringrun::detail
