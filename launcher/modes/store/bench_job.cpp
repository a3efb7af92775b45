// `store bench` between two hosts: the launcher's side, and the two workers.
#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/store/bench.hpp"
#include "launcher/modes/store/scratch.hpp"
#include "runtime/control/session.hpp"

namespace ringrun::detail::store {
namespace {

constexpr int kServerRank = 0;
// Starts the client's lines: an array of results for each size, and then the HTTP reason.
constexpr std::string_view kNewsMark = "store-bench ";

void tell_launcher(const nlohmann::json& news) {
  print_text(std::string(kNewsMark) +
             news.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

void tell_results(const std::vector<BenchResult>& results) {
  nlohmann::json rows = nlohmann::json::array();
  for (const BenchResult& result : results) {
    const auto& server = result.server_cpu_seconds_per_gib;
    rows.push_back({result.bytes, result.operation, result.path, result.bytes_per_second,
                    result.client_cpu_seconds_per_gib,
                    server ? nlohmann::json(*server) : nlohmann::json()});
  }
  tell_launcher(rows);
}

std::vector<BenchResult> results_in(const nlohmann::json& rows) {
  std::vector<BenchResult> results;
  for (const nlohmann::json& row : rows) {
    results.push_back({row.at(0), row.at(1), row.at(2), row.at(3), row.at(4)});
    if (!row.at(5).is_null()) results.back().server_cpu_seconds_per_gib = row.at(5).get<double>();
  }
  return results;
}

// The ranks pair as those of any job do, which finds an address at which the client reaches the
// server's host.
class AddressFinder : public SessionListener {
 public:
  // This end's address. Throws the verdict if the job fails first.
  std::string wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_paired_ || verdict_; });
    if (verdict_) throw Error(*verdict_);
    return address_;
  }

 private:
  std::string make_offer(int, const std::string& local_address) override {
    const std::lock_guard lock(mutex_);
    address_ = local_address;
    return local_address;
  }
  void take_offer(int, std::string_view) override {}
  void paired(int, Descriptor socket) override {
    const std::lock_guard lock(mutex_);
    socket_ = std::move(socket);
    is_paired_ = true;
    changed_.notify_all();
  }
  void job_failed(const Error& verdict) noexcept override {
    const std::lock_guard lock(mutex_);
    verdict_ = verdict;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string address_;
  Descriptor socket_;  // stays open, since the other end may not have finished pairing
  bool is_paired_ = false;
  std::optional<Error> verdict_;
};

// The keys reach the client through the job's control channel.
void be_bench_server(Session& session, const BenchOptions& options, const std::string& address) {
  const ScratchFolder folder(options.folder);
  const ScratchServer server(folder.path(), options.client.launch.runtime, address);
  const Credentials& keys = server.credentials();
  log_verbose("serving at " + server.endpoint());
  session.all_gather(fmt::format("{} {} {}", server.endpoint(), keys.access_key, keys.secret_key));
  session.all_gather("done");
}

void be_bench_client(Session& session, BenchOptions options) {
  const ScratchFolder folder(options.folder);
  const std::string contact = session.all_gather("ready").at(kServerRank);
  const std::vector<std::string_view> words = split(contact, ' ');
  options.client.endpoint = words.at(0);
  const Credentials keys{std::string(words.at(1)), std::string(words.at(2))};
  tell_launcher(measure_server(options, folder.path(), keys, tell_results));
  session.all_gather("done");
}

// The runtime options travel as variables, so that a hostfile can override them for a host.
std::vector<std::string> bench_worker_command(const BenchOptions& options) {
  std::string sizes;
  for (const std::uint64_t bytes : options.sizes) sizes += fmt::format(",{}", bytes);
  std::vector<std::string> words{"store", "bench-worker", "--sizes=" + sizes.substr(1),
                                 fmt::format("--repeats={}", options.repeats),
                                 fmt::format("--timeout={}", options.client.timeout_seconds)};
  if (!options.folder.empty()) words.push_back("--dir=" + options.folder);
  if (options.get_only) words.emplace_back("--get-only");
  if (options.checksums) words.emplace_back("--checksum");
  return words;
}

}  // namespace

int run_bench_worker(CommandLine& command) {
  BenchOptions options;
  parse_bench(command, options);
  defer_interruptions();
  const Journal journal;
  AddressFinder finder;
  const auto session = Session::join(options.client.launch.runtime, journal, finder);
  if (session->size() != 2) {
    throw Error(Fault::invalid_argument, "this is a part of `ringrun store bench`", "run that");
  }
  try {
    if (session->rank() == kServerRank) {
      be_bench_server(*session, options, finder.wait());
    } else {
      session->dial(kServerRank);
      be_bench_client(*session, options);
    }
    session->finalize();
    return 0;
  } catch (const std::exception& failure) {
    session->report(Error(Fault::system, failure.what()));  // the launcher prints the verdict
    return 1;
  }
}

std::string measure_as_job(const BenchOptions& options, Placement ends, const TakeResults& take) {
  Job job{std::move(ends), bench_worker_command(options), /*is_worker=*/true};
  std::string http_reason;
  Progress progress;
  double sizes_done = 0;
  job.on_line = [&](int /*rank*/, std::string_view line) {
    if (!line.starts_with(kNewsMark)) return;
    const nlohmann::json news = nlohmann::json::parse(line.substr(kNewsMark.size()));
    progress.clear();
    if (news.is_string()) {
      http_reason = news.get<std::string>();
      return;
    }
    take(results_in(news));
    progress.show("measuring", ++sizes_done, static_cast<double>(options.sizes.size()));
  };
  run_job(options.client.launch, job).throw_if_failed();
  return http_reason;
}

}  // namespace ringrun::detail::store
