// `ringrun tcpbench -s` and `-c HOST`: one end of an iperf3 test.
#include <fmt/format.h>

#include <csignal>

#include "base/descriptor_limit.hpp"
#include "base/log.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/tcpbench/sweep.hpp"
#include "launcher/process/signal_watch.hpp"
#include "tcpbench/process/affinity.hpp"
#include "tcpbench/process/daemon.hpp"
#include "tcpbench/session/server.hpp"

namespace ringrun::detail {
namespace {

using tcpbench::TestReport;

// Turns the signals that end a program into an event, so that a test can still tell its peer and
// print what it has. It lasts as long as the process, since a handler may run at any time.
class StopSignals {
 public:
  static tcpbench::PollFlag& install() {
    static auto* const event = event_ = new tcpbench::PollFlag;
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
  static inline tcpbench::PollFlag* event_ = nullptr;
  static inline std::atomic<int> caught_{0};
};

int exit_status_of(const TestReport& report) {
  if (report.interrupted) return StopSignals::exit_status();
  return report.error.empty() ? 0 : 1;
}

// The output of a client or server. Errors and warnings go to standard error, and to --logfile.
class EndOutput {
 public:
  explicit EndOutput(const TcpbenchFlags& flags)
      : printer_(flags.print, print_text, exit_status_of),
        observer_(printer_.observer()),
        is_text_(flags.print.is_text()),
        has_log_(!flags.log_file.empty()) {
    observer_.ended = [this](const TestReport& report) {
      attempt([&] { printer_.print_end(report); });
      if (report.error.empty()) return;
      log_error(report.error);
      copy_to_log("error: " + report.error);
    };
  }

  const tcpbench::Observer& observer() const { return observer_; }
  bool lost_any() const { return lost_any_; }

  void announce(const std::string& message) {
    is_text_ ? printer_.print_remark(message) : log_notice(message);
  }

  void warn(const std::string& message) {
    log_warning(message);
    copy_to_log("warning: " + message);
  }

 private:
  void copy_to_log(const std::string& line) {
    if (has_log_) attempt([&] { printer_.print_remark("ringrun: " + line); });
  }

  void attempt(const std::function<void()>& print) {
    try {
      print();
    } catch (const Error& error) {
      log_error(error.what());
      lost_any_ = true;
    }
  }

  tcpbench::Printer printer_;
  tcpbench::Observer observer_;
  const bool is_text_;
  const bool has_log_;
  std::atomic<bool> lost_any_{false};
};

int serve_tests(const TcpbenchFlags& flags, EndOutput& output, const tcpbench::PollFlag& stop) {
  const tcpbench::PidFile pid_file(flags.pid_file);
  const tcpbench::ClientOptions& end = flags.client;
  tcpbench::Server server(
      {.bind_host = end.bind_host,
       .family = end.family,
       .first_port = end.port,
       .last_port = end.port,
       .one_test = flags.one_test,
       .on_rejected = [&output](const std::string& message) { output.warn(message); },
       .device = end.device},
      output.observer());
  output.announce(fmt::format("Server listening on {}", server.port()));
  // After listening, so that the caller sees a failure to bind, and can connect once this returns.
  if (flags.daemon) become_daemon(pid_file, /*keep_output=*/!flags.log_file.empty());
  return server.run(stop) ? 0 : 1;
}

int run_end(const TcpbenchFlags& flags, EndOutput& output) {
  const tcpbench::PollFlag& stop = StopSignals::install();
  if (flags.cpu) tcpbench::run_on_cpu(*flags.cpu);
  if (flags.role == TcpbenchFlags::Role::server) return serve_tests(flags, output, stop);
  const tcpbench::PidFile pid_file(flags.pid_file);
  return exit_status_of(run_client(flags.client, output.observer(), stop));
}

}  // namespace

int run_tcpbench(CommandLine& command) {
  const std::optional<TcpbenchFlags> parsed = parse_tcpbench_flags(command);
  if (!parsed) return 0;
  const TcpbenchFlags& flags = *parsed;
  if (flags.role == TcpbenchFlags::Role::both_ends) return run_tcpbench_sweep(command, flags);
  raise_descriptor_limit();  // each stream is a descriptor, or two with -Z
  if (!flags.log_file.empty()) tcpbench::send_output_to(flags.log_file);
  EndOutput output(flags);
  try {
    const int exit_status = run_end(flags, output);
    return std::max<int>(exit_status, output.lost_any());
  } catch (const Error& error) {
    // run_mode() can report it as a document, but not as an event or in the log file.
    if (flags.print.json_document && !flags.print.json_events) throw;
    output.observer().ended({.error = error.what()});
    return exit_status_for(error);
  }
}

}  // namespace ringrun::detail
