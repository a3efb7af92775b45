// `store bench` between two hosts: the launcher's side, and the two workers.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <condition_variable>
#include <mutex>

#include "base/log.hpp"
#include "launcher/modes/common/worker_channel.hpp"
#include "launcher/modes/store/bench.hpp"
#include "launcher/modes/store/scratch.hpp"
#include "runtime/control/session.hpp"

namespace ringrun::detail::store {
namespace {

constexpr int kServerRank = 0;

void send_results(const std::vector<BenchResult>& results) {
  nlohmann::json rows = nlohmann::json::array();
  for (const BenchResult& result : results) {
    const auto& server = result.server_cpu_seconds_per_gib;
    rows.push_back({result.bytes, result.operation, result.path, result.bytes_per_second,
                    result.client_cpu_seconds_per_gib,
                    server ? nlohmann::json(*server) : nlohmann::json()});
  }
  send_to_mode("results", rows);
}

std::vector<BenchResult> results_in(const nlohmann::ordered_json& rows) {
  std::vector<BenchResult> results;
  for (const auto& row : rows) {
    results.push_back({row.at(0), row.at(1), row.at(2), row.at(3), row.at(4)});
    if (!row.at(5).is_null()) results.back().server_cpu_seconds_per_gib = row.at(5).get<double>();
  }
  return results;
}

// Connects the two ranks as any job does, only to learn an address at which the client can reach
// the server's host.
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
void run_server_rank(Session& session, const BenchOptions& options, const std::string& address) {
  const ScratchFolder folder(options.folder);
  const ScratchServer server(folder.path(), options.client.launch.runtime, address);
  const Credentials& keys = server.credentials();
  log_verbose("serving at " + server.endpoint());
  session.all_gather(fmt::format("{} {} {}", server.endpoint(), keys.access_key, keys.secret_key));
  session.all_gather("done");
}

void run_client_rank(Session& session, BenchOptions options) {
  const ScratchFolder folder(options.folder);
  const std::string contact = session.all_gather("ready").at(kServerRank);
  const std::vector<std::string_view> words = split(contact, ' ');
  options.client.endpoint = words.at(0);
  const Credentials keys{std::string(words.at(1)), std::string(words.at(2))};
  send_to_mode("http reason", measure_server(options, folder.path(), keys, send_results));
  session.all_gather("done");
}

}  // namespace

// The runtime options travel as variables, so that a hostfile can override them for a host.
Job make_store_bench_job(const BenchOptions& options, Placement ends) {
  std::vector<std::string> words{"store", "bench-worker",
                                 fmt::format("--sizes={}", fmt::join(options.sizes, ",")),
                                 fmt::format("--repeats={}", options.repeats),
                                 fmt::format("--timeout={}", options.client.timeout_seconds)};
  if (!options.folder.empty()) words.push_back("--dir=" + options.folder);
  if (options.get_only) words.emplace_back("--get-only");
  if (options.checksums) words.emplace_back("--checksum");
  return {std::move(ends), std::move(words), /*is_worker=*/true};
}

int run_bench_worker(CommandLine& command) {
  BenchOptions options;
  if (!parse_bench(command, options)) return 0;
  defer_interruptions();
  const Journal journal;
  AddressFinder finder;
  const auto session = Session::join(options.client.launch.runtime, journal, finder);
  if (session->size() != 2) {
    throw Error(Fault::invalid_argument, "this is a part of `ringrun store bench`", "run that");
  }
  try {
    session->prepare_pairing();
    if (session->rank() == kServerRank) {
      run_server_rank(*session, options, finder.wait());
    } else {
      session->dial(kServerRank);
      run_client_rank(*session, options);
    }
    session->finalize();
    return 0;
  } catch (const std::exception& failure) {
    session->report(Error(Fault::system, failure.what()));  // the launcher prints the verdict
    return 1;
  }
}

std::string measure_as_job(const BenchOptions& options, const Job& job, const TakeResults& take) {
  std::string http_reason;
  Progress progress;
  double sizes_done = 0;
  run_workers(options.client.launch, job, [&](const WorkerMessage& message) {
    progress.clear();
    if (message.kind == "http reason") {
      message.body.get_to(http_reason);
      return;
    }
    take(results_in(message.body));
    progress.show("measuring", ++sizes_done, static_cast<double>(options.sizes.size()));
  }).throw_if_failed();
  return http_reason;
}

}  // namespace ringrun::detail::store
