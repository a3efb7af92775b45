#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "launcher/modes/store/measure.hpp"
#include "launcher/modes/store/scratch.hpp"
#include "launcher/modes/store/shared.hpp"
#include "launcher/report/format.hpp"
#include "launcher/report/output.hpp"
#include "launcher/report/plot.hpp"
#include "launcher/report/table.hpp"
#include "objectstore/protocol/digest.hpp"
#include "runtime/log.hpp"

namespace ringrun::detail::store {
namespace {

struct BenchOptions {
  ClientOptions client;
  std::string url;
  std::string folder;
  std::vector<std::uint64_t> sizes{64 * kKiB, 4 * kMiB, 64 * kMiB};
  std::string plot_file;
  bool get_only = false;
  bool checksums = false;
  int repeats = 5;
};

void parse_bench(CommandLine& command, BenchOptions& options) {
  command.json_flag();
  command.positional("BUCKET",
                     "s3://BUCKET/PREFIX on the server to measure; without it, one is started here",
                     options.url, false);
  command.byte_list("--sizes", "Object sizes (64K,4M,64M)", options.sizes);
  command.integer("--repeats", "Samples of each kind (5)", options.repeats, 1, 1000);
  command.text("--dir", "DIR", "Where the POSIX file goes, and a started server's data (TMPDIR)",
               options.folder);
  command.flag("--get-only", "Leave out the writes", options.get_only);
  command.flag("--checksum", "Include the client's checksums in the time", options.checksums);
  command.text("--plot", "FILE.svg", "Also draw the results", options.plot_file);
  options.client.declare(command);
  command.parse();

  if (options.url.empty() && !options.client.endpoint.empty()) {
    throw Error(Fault::invalid_argument, "--endpoint needs a bucket to measure in",
                "add s3://BUCKET");
  }
  // The data, the buffer that it is read into, and two files in the page cache.
  const std::uint64_t most = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) / 4;
  for (const std::uint64_t bytes : options.sizes) {
    if (bytes > 0 && bytes <= most) continue;
    throw Error(Fault::invalid_argument, "--sizes cannot include " + format_bytes(bytes),
                "give 1 B to " + format_bytes(most) + ", a quarter of this host's memory");
  }
  check_writable(options.plot_file);
}

// Deletes the benchmark's object, also on the way out of a failure.
struct ObjectRemover {
  Client& client;
  const ObjectName& name;

  ~ObjectRemover() {
    try {
      client.remove(name);
    } catch (const std::exception& failure) {
      log_verbose(failure.what());
    }
  }
};

class BenchReport {
 public:
  void add(const std::vector<BenchResult>& results) {
    for (const BenchResult& result : results) {
      const double ratio = result.bytes_per_second / results.front().bytes_per_second;
      const double server = result.server_cpu_seconds_per_gib.value_or(NAN);
      table_.add_row(
          {format_bytes(result.bytes), result.operation, result.path,
           format_bytes_per_second(result.bytes_per_second), format_fixed(ratio, 2) + "x",
           format_significant(result.client_cpu_seconds_per_gib), format_significant(server)});
      rows_.push_back({{"bytes", result.bytes},
                       {"operation", result.operation},
                       {"data_path", result.path},
                       {"bytes_per_second", result.bytes_per_second},
                       {"posix_ratio", ratio},
                       {"client_cpu_seconds_per_gib", result.client_cpu_seconds_per_gib},
                       {"server_cpu_seconds_per_gib", server}});
      const std::size_t line = &result - results.data();
      if (line == plot_.series.size()) {
        plot_.series.push_back(
            {result.path + ' ' + result.operation, {}, result.operation == "put"});
      }
      plot_.series[line].points.push_back(
          {static_cast<double>(result.bytes), result.bytes_per_second});
    }
  }

  Table& table() { return table_; }
  const nlohmann::json& rows() const { return rows_; }
  const LinePlot& plot() const { return plot_; }

 private:
  Table table_{{{"size", Align::right, 9},
                {"operation", Align::left},
                {"path", Align::left, 5},
                {"rate", Align::right, 10},
                {"of POSIX read"},
                {"client CPU s/GiB"},
                {"server CPU s/GiB"}}};
  nlohmann::json rows_ = nlohmann::json::array();
  LinePlot plot_{"Object store throughput",
                 "one client, medians",
                 {"object size", Unit::bytes, true},
                 {"throughput", Unit::bytes_per_second}};
};

}  // namespace

int run_bench(CommandLine& command) {
  BenchOptions options;
  parse_bench(command, options);
  defer_interruptions();

  const ScratchFolder folder(options.folder);
  std::optional<ScratchServer> server;
  std::optional<Credentials> credentials;
  BenchPlan plan{parse_s3_url(options.url.empty() ? "s3://bench" : options.url),
                 folder.path() + "/posix-file", options.repeats, !options.get_only};
  plan.object.key += "ringrun-bench-" + random_hex(8);
  if (options.url.empty()) {
    server.emplace(folder.path(), server_flags_for(options.client.runtime));
    options.client.endpoint = server->endpoint();
    credentials = server->credentials();
  }
  ClientSettings settings = options.client.settings(credentials);
  settings.checksums = options.checksums;
  settings.on_progress = [](auto, auto) { stop_if_interrupted(); };
  const auto on_path = [&settings](PathChoice choice) {
    ClientSettings changed = settings;
    changed.rdma.choice = choice;
    return changed;
  };
  Client http(on_path(PathChoice::http));
  Client rdma(on_path(PathChoice::rdma));
  if (server) http.create_bucket(plan.object.bucket);

  const ObjectRemover remover{http, plan.object};
  const std::string http_reason = Client(settings).write(plan.object, "probe").http_reason;
  std::vector<BenchPath> paths;
  if (settings.rdma.choice != PathChoice::rdma) paths.push_back({"http", &http});
  if (http_reason.empty()) {
    paths.push_back({"rdma", &rdma});
  } else {
    log_notice("RDMA is not measured: " + printable(http_reason));
  }

  BenchReport report;
  for (const std::uint64_t bytes : options.sizes) {
    Progress progress;
    report.add(measure_size(plan, paths, bytes, progress));
    progress.clear();
    if (!command.json()) report.table().print();
  }
  if (!options.plot_file.empty()) write_file(options.plot_file, to_svg(report.plot()));
  if (command.json()) {
    nlohmann::json document{{"results", report.rows()}, {"http_reason", nullptr}};
    if (!http_reason.empty()) document["http_reason"] = http_reason;
    print_json(document);
  }
  return 0;
}

}  // namespace ringrun::detail::store
