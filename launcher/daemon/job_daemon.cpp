#include "launcher/daemon/job_daemon.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/descriptor_limit.hpp"
#include "base/wait_status.hpp"
#include "launcher/daemon/host_job.hpp"
#include "launcher/daemon/keeper.hpp"
#include "launcher/process/signal_watch.hpp"
#include "runtime/control/wire/connect.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail {
namespace {

std::string_view variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Without the "ringrun:" prefix, since the launcher quotes it. Returns the exit status.
int print_failure(const char* reason) {
  std::fprintf(stderr, "%s\n", reason);
  return 1;
}

StartOrder read_order() {
  std::string line;
  std::array<char, 4 * kKiB> buffer{};
  while (line.find('\n') == std::string::npos && line.size() < kPipeBytes) {
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count <= 0) break;
    line.append(buffer.data(), count);
  }
  return StartOrder::from_line(line);
}

// Holds a job's connection to its launcher, and ends the job if that or the keeper is lost.
class JobDaemon {
 public:
  JobDaemon(StartOrder order, Descriptor keeper_line)
      : order_(std::move(order)),
        keeper_line_(loop_.io(), non_blocking(std::move(keeper_line))),
        next_report_(loop_.io()),
        signals_(loop_.io(), {SIGCHLD, SIGTERM, SIGINT, SIGHUP},
                 [this](int number) { take_signal(number); }) {
    keeper_line_.when_readable([this] { hear_keeper(); });
  }

  int run(Descriptor connection) {
    std::optional<control::Dialler> dialler;
    if (connection) {
      connected(std::make_unique<control::Channel>(
          std::make_unique<control::SocketStream>(loop_.io(), non_blocking(std::move(connection))),
          control::Identity{control::Role::daemon, order_.host_index}));
    } else {
      dialler.emplace(
          loop_.io(), dial_settings(),
          [this](control::Connection dialled) { connected(dialled.into_channel()); },
          [this](const std::string& attempts) {
            give_up("cannot reach the launcher (" + attempts +
                    "); open that port to this host, or choose others with --port-range");
          });
    }
    loop_.run();
    return exit_status_;
  }

 private:
  control::DialSettings dial_settings() const {
    control::DialSettings settings{.key = order_.ticket.key,
                                   .self = {control::Role::daemon, order_.host_index},
                                   .addresses = order_.ticket.addresses,
                                   .port = order_.ticket.port};
    // Shorter than the launcher's timeout, so that it can still report why each address failed.
    settings.timeout = to_duration(std::min(order_.start_timeout_seconds * 0.6, 60.0));
    // The address that ssh came from is the likeliest, unless it is a jump host's.
    const std::string_view ssh = variable_or_empty("SSH_CONNECTION");
    const auto known = std::find(settings.addresses.begin(), settings.addresses.end(),
                                 ssh.substr(0, ssh.find(' ')));
    if (known != settings.addresses.end())
      std::rotate(settings.addresses.begin(), known, known + 1);
    return settings;
  }

  void connected(std::unique_ptr<control::Channel> channel) {
    uplink_.emplace(loop_.io(), order_, std::move(channel), variable_or_empty("SLURMD_NODENAME"),
                    Uplink::Events{[this](const DaemonMessage& note) { job_->take(note); },
                                   [this](HostPlan plan) { job_->prepare(std::move(plan)); },
                                   [this](const nlohmann::json& message, std::string_view bytes) {
                                     job_->take_from_coordinator(message, bytes);
                                   },
                                   [this](const control::ChannelEnd& how) {
                                     job_->lose_launcher(how);
                                     if (finished_) loop_.stop();
                                   }});
    // The daemon waits for the launcher to close: a TCP reset could discard the last output, and
    // other daemons may still need this one.
    job_.emplace(loop_.io(), *uplink_, order_.ticket.key, order_.grace_seconds, [this] {
      finished_ = true;
      if (uplink_->has_ended()) loop_.stop();
    });
  }

  void hear_keeper() {
    const std::optional<std::string_view> bytes = read_available(keeper_line_.descriptor());
    if (bytes && bytes->empty()) return leave("lost its daemon's keeper, which was killed");
    keeper_line_.when_readable([this] { hear_keeper(); });
    if (!bytes) return;
    if (job_ && order_.ticket.port != kConnectedPort) return report_to_keeper();
    leave("lost the connection that started its daemon");
  }

  // The job needs no ssh, since the daemon's own connection shows whether the launcher lives.
  void report_to_keeper() {
    const bool is_ending = is_leaving_ || uplink_->has_ended();
    const DaemonReport report = is_ending ? DaemonReport::is_ending : DaemonReport::carries_on;
    ::send(keeper_line_.descriptor(), &report, 1, MSG_NOSIGNAL);
    if (!is_ending) next_report_.after(std::chrono::seconds(1), [this] { report_to_keeper(); });
  }

  void take_signal(int number) {
    if (number != SIGCHLD) {
      leave("lost its daemon, which was sent " + signal_name(number));
    } else if (job_) {
      job_->reap();
    }
  }

  void leave(const std::string& what_happened) {
    if (!job_) return give_up("the host " + what_happened);
    uplink_->send({.type = MessageType::leaving, .text = what_happened});
    is_leaving_ = true;
    uplink_->wind_down();
    job_->end();
  }

  void give_up(const std::string& reason) {
    exit_status_ = print_failure(reason.c_str());
    loop_.stop();
  }

  StartOrder order_;
  control::EventLoop loop_;
  control::Watch keeper_line_;
  control::Timer next_report_;
  SignalWatch signals_;
  std::optional<Uplink> uplink_;
  std::optional<HostJob> job_;
  bool is_leaving_ = false;
  bool finished_ = false;
  int exit_status_ = 0;
};

}  // namespace

int serve_one_job() try {
  const StartOrder order = read_order();
  Descriptor connection(order.ticket.port == kConnectedPort ? kConnectionDescriptor : -1);
  const double exit_seconds = order.grace_seconds + kDaemonExitSeconds;
  return run_under_keeper({exit_seconds, exit_seconds + order.host_timeout_seconds}, connection,
                          [&](Descriptor line) {
                            try {
                              raise_descriptor_limit();
                              return JobDaemon(order, std::move(line)).run(std::move(connection));
                            } catch (const std::exception& error) {
                              return print_failure(error.what());
                            }
                          });
} catch (const std::exception& error) {
  return print_failure(error.what());
}

}  // namespace ringrun::detail
