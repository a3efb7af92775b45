#include "launcher/modes/store/bench.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "base/net/interfaces.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/table.hpp"
#include "launcher/modes/store/scratch.hpp"
#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

// The default of --grace: workers that are told to end have large files to delete.
constexpr double kCleanUpSeconds = 5;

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

// The server's host, then the client's. Nothing if this process is to be the client.
std::optional<Placement> place_bench_ends(const BenchOptions& options) {
  const LaunchOptions& launch = options.client.launch;
  const bool names_hosts = !launch.hostfile.empty() || !launch.host_list.empty();
  if (!options.url.empty()) {
    if (!names_hosts) return {};
    throw Error(Fault::invalid_argument, "with hosts, the benchmark starts a server of its own",
                "leave out the hosts or " + quote(options.url));
  }
  if (launch.ranks.value_or(2) != 2) {
    throw Error(Fault::invalid_argument, "there is one server and one client, so -np can only be 2",
                "leave it out");
  }
  const std::vector<Host> hosts = find_hosts(launch);
  if (!names_hosts && !hosts.front().in_slurm_allocation) return {};
  return place_two_ends(hosts, "measuring between the first two hosts");
}

std::string measure_here(BenchOptions options, const TakeResults& take) {
  defer_interruptions();
  const ScratchFolder folder(options.folder);
  if (!options.url.empty()) return measure_server(options, folder.path(), {}, take);
  const ScratchServer server(folder.path(), options.client.launch.runtime);
  options.client.endpoint = server.endpoint();
  return measure_server(options, folder.path(), server.credentials(), take);
}

}  // namespace

bool parse_bench(CommandLine& command, BenchOptions& options) {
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
  options.client.launch.grace_seconds = kCleanUpSeconds;
  command.footer(
      "With hosts, the server runs on the first and the client on the second.\n"
      "The keys for BUCKET come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
  if (!command.parse()) return false;

  if (options.url.empty() && !options.client.endpoint.empty()) {
    throw Error(Fault::invalid_argument, "--endpoint needs a bucket to measure in",
                "add s3://BUCKET");
  }
  // The data, the buffer that it is read into, and two files in the page cache.
  const std::uint64_t most = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) / 4;
  for (const std::uint64_t bytes : options.sizes) {
    if (bytes > 0 && bytes <= most) continue;
    throw Error(Fault::invalid_argument, "--sizes cannot include " + format_bytes(bytes),
                fmt::format("give 1 B to {}, a quarter of this host's memory", format_bytes(most)));
  }
  check_writable(options.plot_file);
  return true;
}

std::string measure_server(const BenchOptions& options, const std::string& folder,
                           const std::optional<Credentials>& own_keys, const TakeResults& take) {
  BenchPlan plan{parse_s3_url(own_keys ? "s3://bench" : options.url), folder + "/posix-file",
                 options.repeats, !options.get_only};
  plan.object.key += "ringrun-bench-" + random_hex(8);
  ClientSettings settings = options.client.settings(own_keys);
  settings.checksums = options.checksums;
  settings.on_progress = [](auto, auto) { stop_if_interrupted(); };
  const auto on_path = [&settings](PathChoice choice) {
    ClientSettings changed = settings;
    changed.rdma.choice = choice;
    return changed;
  };
  Client http(on_path(PathChoice::http));
  Client rdma(on_path(PathChoice::rdma));
  if (own_keys) http.create_bucket(plan.object.bucket);

  const ObjectRemover remover{http, plan.object};
  std::string http_reason = Client(settings).write(plan.object, "probe").http_reason;
  std::vector<BenchPath> paths;
  if (settings.rdma.choice != PathChoice::rdma) paths.push_back({"http", &http});
  if (http_reason.empty()) {
    paths.push_back({"rdma", &rdma});
  } else {
    log_notice("RDMA is not measured: " + printable(http_reason));
  }

  for (const std::uint64_t bytes : options.sizes) {
    Progress progress;
    const std::vector<BenchResult> results = measure_size(plan, paths, bytes, progress);
    progress.clear();
    take(results);
  }
  return http_reason;
}

int run_bench(CommandLine& command) {
  BenchOptions options;
  if (!parse_bench(command, options)) return 0;
  const std::optional<Placement> ends = place_bench_ends(options);
  std::vector<std::string> hosts{this_host_name()};
  if (ends) hosts = {ends->host(0).name, ends->host(1).name};
  const Job job = ends ? make_store_bench_job(options, *ends) : Job{};
  if (const LaunchOptions& launch = options.client.launch; launch.dry_run) {
    return ends && !command.json() ? print_dry_run(command, launch, job)
                                   : print_hosts(command, hosts);
  }

  BenchReport report;
  const TakeResults take = [&](const std::vector<BenchResult>& results) {
    if (ends && report.rows().empty() && !command.json()) {
      print_text(printable(fmt::format("server on {}, client on {}", hosts[0], hosts[1])) + "\n");
    }
    report.add(results);
    if (!command.json()) report.table().print();
  };
  const std::string http_reason =
      ends ? measure_as_job(options, job, take) : measure_here(options, take);
  if (!options.plot_file.empty()) write_file(options.plot_file, to_svg(report.plot()));
  if (command.json()) {
    nlohmann::json document{{"hosts", hosts}, {"results", report.rows()}, {"http_reason", nullptr}};
    if (!http_reason.empty()) document["http_reason"] = http_reason;
    print_json(document);
  }
  return 0;
}

}  // namespace ringrun::detail::store
