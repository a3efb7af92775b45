// `ringrun tcpbench -s` and `-c HOST`: one end of an iperf3 test.
#include <sys/resource.h>

#include <csignal>
#include <mutex>
#include <set>

#include "launcher/modes/modes.hpp"
#include "launcher/modes/tcpbench_sweep.hpp"
#include "launcher/process/signal_watch.hpp"
#include "launcher/report/output.hpp"
#include "runtime/log.hpp"
#include "tcpbench/output/iperf_json.hpp"
#include "tcpbench/output/text.hpp"
#include "tcpbench/session/server.hpp"

namespace ringrun::detail {
namespace {

using tcpbench::Report;

// Turns the signals that end a program into an event, so that a test can still tell its peer and
// print what it has. It lasts as long as the process, since a handler may run at any time.
class StopSignals {
 public:
  static tcpbench::Event& install() {
    static auto* const event = event_ = new tcpbench::Event;
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
      if (number == SIGHUP && is_ignored(number)) continue;  // under nohup
      struct sigaction action {};
      action.sa_handler = [](int caught) {
        caught_ = caught;
        event_->raise();
      };
      action.sa_flags = SA_RESTART | SA_RESETHAND;
      ::sigaction(number, &action, nullptr);
    }
    return *event;
  }
  static int exit_status() { return 128 + caught_; }

 private:
  static inline tcpbench::Event* event_ = nullptr;
  static inline std::atomic<int> caught_{0};
};

int exit_status_of(const Report& report) {
  if (report.interrupted) return StopSignals::exit_status();
  return report.error.empty() ? 0 : 1;
}

// Prints tests as they go. While a server runs several, each line starts with its test's number.
class TestPrinter {
 public:
  TestPrinter(const TcpbenchFlags& flags, bool json)
      : observer_{flags.interval_seconds, /*keep_intervals=*/json} {
    observer_.ended = [this, json, unit = flags.unit](const Report& report) {
      const std::lock_guard lock(mutex_);
      try {
        print(report, json ? tcpbench::iperf_document(report, exit_status_of(report)) + "\n"
                           : tcpbench::summary_text(report, unit));
      } catch (const Error& error) {
        log_error(error.what());
        lost_output_ = true;
      }
      running_.erase(report.test_number);
      if (!report.error.empty()) log_error(report.error);
    };
    if (json) return;
    observer_.started = [this](const Report& report) {
      const std::lock_guard lock(mutex_);
      running_.insert(report.test_number);
      print(report, tcpbench::opening_text(report));
    };
    observer_.interval = [this, unit = flags.unit](const Report& report, const auto& interval) {
      const std::lock_guard lock(mutex_);
      if (observer_.interval_seconds > 0) print(report, interval_text(report, interval, unit));
      return true;
    };
  }

  const tcpbench::Observer& observer() const { return observer_; }
  bool lost_output() const { return lost_output_; }

 private:
  void print(const Report& report, std::string_view lines) const {
    if (running_.size() <= 1) return print_text(lines);
    std::string numbered;
    for (const std::string_view line : split(lines, '\n')) {
      if (line.empty()) continue;
      numbered.append("test " + std::to_string(report.test_number) + ": ").append(line) += '\n';
    }
    print_text(numbered);
  }

  tcpbench::Observer observer_;
  std::mutex mutex_;
  std::set<int> running_;
  bool lost_output_ = false;
};

int serve_tests(const TcpbenchFlags& flags, bool json) {
  const tcpbench::Event& stop = StopSignals::install();
  TestPrinter printer(flags, json);
  const tcpbench::ClientOptions& end = flags.client;
  tcpbench::Server server({.bind_host = end.bind_host,
                           .family = end.family,
                           .first_port = end.port,
                           .last_port = end.port,
                           .one_test = flags.one_test,
                           .on_stranger = [](const std::string& message) { log_warning(message); }},
                          printer.observer());
  const std::string ready = "Server listening on " + std::to_string(server.port());
  json ? log_notice(ready) : print_text(ready + "\n");
  return server.run(stop) ? 0 : 1;
}

// Each stream is a descriptor, or two with -Z.
void allow_many_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int run_tcpbench(CommandLine& command) {
  const TcpbenchFlags flags = parse_tcpbench_flags(command);
  if (flags.role == TcpbenchFlags::Role::both_ends) return run_tcpbench_sweep(command, flags);
  allow_many_descriptors();
  if (flags.role == TcpbenchFlags::Role::server) return serve_tests(flags, command.json());
  TestPrinter printer(flags, command.json());
  const Report report = run_client(flags.client, printer.observer(), StopSignals::install());
  return std::max<int>(exit_status_of(report), printer.lost_output());
}

}  // namespace ringrun::detail
