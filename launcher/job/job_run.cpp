#include "launcher/job/job_run.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "base/net/socket.hpp"
#include "base/wait_status.hpp"

namespace ringrun::detail {
namespace {

// How long an interrupted job waits for a reader that takes none of its output.
constexpr std::chrono::seconds kReaderTimeout{1};

std::vector<int> signals_for_a_job() {
  std::vector<int> numbers{SIGCHLD, SIGPIPE, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2};
  for (const int number : {SIGHUP, SIGTSTP}) {
    if (!is_ignored(number)) numbers.push_back(number);  // nohup must keep working
  }
  return numbers;
}

}  // namespace

JobRun::JobRun(const LaunchOptions& options, const Job& job)
    : options_(options),
      job_(job),
      hosts_(hosts_with_ranks(job.placement)),
      host_of_rank_(host_numbers_of_ranks(hosts_, job.placement.size())),
      plans_(options, job, hosts_),
      starters_(loop_.io(), options, hosts_,
                [this](const std::string& text, int status) {
                  coordinator_.fail({text, status});
                }),
      signals_(loop_.io(), signals_for_a_job(), [this](int number) { take_signal(number); }),
      output_(loop_, output_settings()),
      input_(loop_),
      coordinator_(loop_.io(), coordinator_settings()),
      daemons_(loop_.io(), hosts_,
               {[this](int host, const DaemonMessage& message) { take_message(host, message); },
                [this](int host, const std::string& what) { host_lost(host, what); }}),
      pmi_(hosts_.size(), [this](const DaemonMessage& message) { daemons_.broadcast(message); }),
      time_limit_(loop_.io()),
      verdict_delay_(loop_.io()),
      output_deadline_(loop_.io()),
      suspend_deadline_(loop_.io()),
      killed_ranks_delay_(loop_.io()) {}

control::CoordinatorSettings JobRun::coordinator_settings() {
  control::CoordinatorSettings settings;
  for (const int host : host_of_rank_) settings.hosts.push_back(hosts_[host].host->name);
  settings.stall_timeout_seconds = options_.runtime.stall_timeout_seconds;
  settings.on_verdict = [this](const control::Verdict& verdict) {
    fail(verdict.text, verdict.exit_status);
  };
  settings.on_warning = [this](const std::string& text) {
    output_.print_message("warning: " + text);
  };
  settings.on_notice = [this](const std::string& text) {
    output_.print_message("notice: " + text);
  };
  return settings;
}

JobOutput::Settings JobRun::output_settings() {
  JobOutput::Settings settings{.tags_lines = options_.tag_output};
  settings.on_error = [this](OutputStream stream, int number) {
    const bool had_failed = !result_.passed();
    cancel(fmt::format("cannot write to standard {}: {}",
                       stream == OutputStream::out ? "output" : "error", std::strerror(number)),
           number == EPIPE ? 128 + SIGPIPE : 1);
    // As with `| head`, a closed pipe ends the job silently.
    if (number == EPIPE && !had_failed) verdict_is_due_ = false;
    if (finishing_) print_verdict();
  };
  if (!job_.on_line) return settings;
  settings.on_line = [this](int rank, std::string_view line) {
    try {
      if (!callers_exception_) job_.on_line(rank, line);
    } catch (...) {
      callers_exception_ = std::current_exception();
      coordinator_.begin_shutdown();
      end_ranks();
    }
  };
  return settings;
}

JobResult JobRun::run() {
  loop_.post([this] { listen_and_start(); });
  if (options_.timeout_seconds > 0) {
    time_limit_.after(to_duration(options_.timeout_seconds), [this] { time_out(); });
  }
  loop_.run();
  if (callers_exception_) std::rethrow_exception(callers_exception_);
  return result_;
}

void JobRun::listen_and_start() {
  const bool is_local = std::ranges::all_of(
      hosts_, [](const JobHost& host) { return host.method == StartMethod::fork; });
  const control::ListenSettings settings{
      control::JobKey::random(), is_local ? loopback_address() : "", options_.runtime.port_range};
  try {
    listener_.emplace(loop_.io(), settings, [this](control::Connection connection) {
      const control::Role role = connection.dialler().role;
      if (role == control::Role::rank) coordinator_.adopt(connection.into_channel());
      if (role == control::Role::daemon) daemons_.adopt(connection.into_channel());
    });
  } catch (const Error& error) {
    return coordinator_.fail({error.what(), 1, error.fault()});
  }
  print_verbose(fmt::format("the launcher listens on port {}", listener_->port()));
  starters_.start(settings.key, listener_->port());
}

void JobRun::take_message(int host, const DaemonMessage& message) {
  switch (message.type) {
    case MessageType::hello:
      starters_.note_progress(host, DaemonStage::connected);
      return daemons_.send(host, plans_.plan_for(host));
    case MessageType::ready: return host_ready(host, message);
    case MessageType::refused:
      return coordinator_.fail(
          {fmt::format("{} {}", hosts_[host].describe(), message.text), message.value});
    case MessageType::input_taken: return forward_input();
    case MessageType::barrier_in: return pmi_.host_entered_barrier(message.text);
    case MessageType::pmi_in_use: pmi_.note_use(); break;
    case MessageType::suspended:
      if (hosts_to_suspend_ == 0) return;
      if (--hosts_to_suspend_ == 0) stop_until_continued();
      return;
    case MessageType::lingering: return report_lingering();
    case MessageType::killed:
      if (message.rank != kNoRank) return take_rank_message(host, message);
      return hosts_past_grace_.push_back(host);
    case MessageType::leaving:
      return coordinator_.host_lost(hosts_[host].host->name, std::string(message.text));
    case MessageType::finished:
      starters_.note_progress(host, DaemonStage::finished);
      daemons_.close(host);
      return finish_if_hosts_are_done();
    default: take_rank_message(host, message);
  }
  if (const auto early_exit = pmi_.early_exit(); early_exit && !ending_) {
    blame_rank(early_exit->rank, early_exit->what, 1);
  }
  if (ranks_ended_ == job_.placement.size()) end_ranks();
}

void JobRun::take_rank_message(int host, const DaemonMessage& message) {
  if (message.rank < 0 || message.rank >= job_.placement.size() ||
      host_of_rank_[message.rank] != host) {
    throw Error(Fault::internal, "it spoke of a rank that is not its own");
  }
  switch (message.type) {
    case MessageType::started:
      coordinator_.rank_started(message.rank, message.value);
      print_verbose("started " + coordinator_.describe_rank(message.rank));
      if (!message.text.empty()) {
        output_.print_message(
            fmt::format("notice: {} {}", coordinator_.describe_rank(message.rank), message.text));
      }
      if (message.rank == plans_.input_rank()) forward_input();
      return;
    case MessageType::ended:
      if (hosts_[host].method == StartMethod::slurm && WIFSIGNALED(message.value) &&
          WTERMSIG(message.value) == SIGKILL)
        return hold_killed_rank(message.rank, message.value);
      ++ranks_ended_;
      if (message.value == 0)
        pmi_.note_clean_exit(message.rank, static_cast<PmiState>(message.detail));
      return coordinator_.rank_ended(message.rank, message.value);
    case MessageType::stopped: return coordinator_.rank_stopped(message.rank, message.value);
    case MessageType::continued: return coordinator_.rank_continued(message.rank);
    case MessageType::killed: return ranks_past_grace_.push_back(message.rank);
    case MessageType::rank_fault: return blame_rank(message.rank, message.text, message.value);
    case MessageType::output: {
      const DaemonMessage credit{MessageType::credit, kNoRank, message.value,
                                 static_cast<int>(message.text.size())};
      return output_.take(message.rank, static_cast<OutputStream>(message.value), message.text,
                          message.detail != 0,
                          [this, host, credit] { daemons_.send(host, credit); });
    }
    default: throw Error(Fault::internal, "it sent a note that is not for the launcher");
  }
}

// Slurm ends a step by killing its processes one by one. So a rank's SIGKILL is reported late: if
// its daemon dies meanwhile, the host is blamed and not the rank.
void JobRun::hold_killed_rank(int rank, int wait_status) {
  killed_ranks_.push_back(rank);
  if (killed_ranks_.size() > 1) return;
  killed_ranks_delay_.after(std::chrono::milliseconds(400), [this, wait_status] {
    for (const int killed : std::exchange(killed_ranks_, {})) {
      ++ranks_ended_;
      coordinator_.rank_ended(killed, wait_status);
    }
    if (ranks_ended_ == job_.placement.size()) end_ranks();
  });
}

void JobRun::host_ready(int host, const DaemonMessage& message) {
  if (!message.text.empty()) {
    output_.print_message(fmt::format("warning: {} {}", hosts_[host].describe(), message.text));
  }
  print_verbose(
      fmt::format("{} is ready, at {}", hosts_[host].describe(), daemons_.address_of(host)));
  if (host == 0) master_port_ = message.value;
  if (++hosts_ready_ < hosts_.size() || ending_) return;
  const std::string& master = daemons_.address_of(0);
  daemons_.broadcast(
      {MessageType::start, kNoRank, master_port_, 0, is_loopback(master) ? "" : master});
}

void JobRun::host_lost(int host, const std::string& what_happened) {
  if (result_.passed()) lost_host_ = host;
  coordinator_.host_lost(hosts_[host].host->name, what_happened);
  finish_if_hosts_are_done();
}

void JobRun::forward_input() {
  input_.read([this](std::string_view bytes) {
    daemons_.send(host_of_rank_.at(plans_.input_rank()),
                  {.type = MessageType::input, .text = bytes});
  });
}

void JobRun::blame_rank(int rank, std::string_view what, int exit_status) {
  coordinator_.fail({fmt::format("{} {}", coordinator_.describe_rank(rank), what), exit_status,
                     Fault::peer_failed, rank});
}

void JobRun::print_verbose(const std::string& text) {
  if (options_.runtime.verbose) output_.print_message(text);
}

void JobRun::time_out() {
  constexpr int kTimedOutStatus = 124;  // as timeout(1) gives
  if (ending_) return;
  coordinator_.request_status([this](const std::string& places) {
    // Deferred, since this runs inside the coordinator.
    loop_.post([this, places] {
      if (ending_) return;
      cancel(fmt::format("the job reached its time limit of {:g} s; {}", options_.timeout_seconds,
                         places),
             kTimedOutStatus);
    });
  });
}

void JobRun::take_signal(int number) {
  switch (number) {
    case SIGCHLD: return starters_.reap();
    case SIGPIPE: return;
    case SIGQUIT:
      return coordinator_.request_status(
          [this](const std::string& text) { output_.print_message("notice: " + text); });
    case SIGUSR1:
    case SIGUSR2: return daemons_.broadcast({MessageType::forward_signal, kNoRank, number});
    case SIGTSTP: return suspend();
    default: return interrupt(number);
  }
}

// A second SIGINT cuts the grace short. A second SIGTERM does not, since `timeout` and batch
// systems send it more than once.
void JobRun::interrupt(int signal_number) {
  if (!std::exchange(interrupted_, true)) {
    grace_ends_at_ = control::Clock::now() + to_duration(options_.grace_seconds);
    abandon_stuck_output();
    cancel("the job was ended by " + signal_name(signal_number), 128 + signal_number);
  } else if (signal_number == SIGINT) {
    grace_is_cut_ = true;
    daemons_.broadcast({MessageType::end, kNoRank, 1});
  }
}

// Output is kept during the grace period, while ranks may still be saving their state.
void JobRun::abandon_stuck_output() {
  output_.forget_progress();
  output_deadline_.after(kReaderTimeout, [this] {
    if (ranks_ended_ == job_.placement.size() || daemons_.open_count() == 0 || grace_is_cut_ ||
        control::Clock::now() > grace_ends_at_) {
      output_.abandon_stuck_files();
    }
    abandon_stuck_output();
  });
}

void JobRun::suspend() {
  hosts_to_suspend_ = daemons_.open_count();
  daemons_.broadcast({MessageType::suspend});
  suspend_deadline_.after(std::chrono::seconds(hosts_to_suspend_ > 0 ? 1 : 0),
                          [this] { stop_until_continued(); });
}

void JobRun::stop_until_continued() {
  hosts_to_suspend_ = 0;
  suspend_deadline_.cancel();
  ::raise(SIGSTOP);
  daemons_.broadcast({MessageType::resume});
}

void JobRun::cancel(const std::string& reason, int exit_status) {
  coordinator_.begin_shutdown();
  fail(reason, exit_status);
}

void JobRun::fail(const std::string& verdict, int exit_status) {
  if (!result_.passed() || callers_exception_) return;
  result_ = {exit_status, verdict};
  verdict_is_due_ = true;
  // Delayed, so that it follows the last output of a rank or of a lost host's starter.
  verdict_delay_.after(std::chrono::milliseconds(lost_host_ ? 1000 : 250),
                       [this] { print_verdict(); });
  daemons_.wind_down(true);
  end_ranks();
}

void JobRun::end_ranks() {
  if (std::exchange(ending_, true)) return;
  starters_.start_no_more();
  daemons_.wind_down(false);
  // Deferred, so that the coordinator's message to the ranks goes out before their SIGTERM.
  loop_.post([this] {
    daemons_.broadcast({MessageType::end});
    finish_if_hosts_are_done();
  });
}

void JobRun::finish_if_hosts_are_done() {
  if (!ending_ || daemons_.open_count() > 0 || std::exchange(finishing_, true)) return;
  output_.flush_last_lines(OutputStream::out);
  output_.flush_last_lines(OutputStream::err);
  if (!lost_host_) print_verdict();
  starters_.release([this] {
    print_verdict();
    report_killed();
    output_.when_written([this] { loop_.stop(); });
  });
}

void JobRun::print_verdict() {
  if (!std::exchange(verdict_is_due_, false)) return;
  if (lost_host_) result_.verdict += starters_.output_tail(*lost_host_);
  output_.flush_last_lines(OutputStream::err);
  output_.print_message("error: " + result_.verdict);
}

void JobRun::report_lingering() {
  if (std::exchange(lingering_reported_, true)) return;
  output_.print_message(fmt::format(
      "notice: the job's processes have up to {:g} s to end after their SIGTERM; {} kills them now",
      options_.grace_seconds, interrupted_ ? "Ctrl-C" : "Ctrl-C twice"));
}

void JobRun::report_killed() {
  std::vector<int> parents;
  for (const int host : hosts_past_grace_) {
    parents.insert(parents.end(), hosts_[host].ranks.begin(), hosts_[host].ranks.end());
  }
  std::string killed = ranks_past_grace_.empty() ? "" : format_ranks(ranks_past_grace_);
  if (!killed.empty() && !parents.empty()) killed += " and ";
  if (!parents.empty()) killed += "processes left by " + format_ranks(parents);
  if (killed.empty()) return;
  output_.print_message(
      grace_is_cut_ ? fmt::format("warning: SIGKILL ended {} at the second Ctrl-C", killed)
                    : fmt::format("warning: SIGKILL ended {}, still running {:g} s after SIGTERM; "
                                  "--grace gives more time",
                                  killed, options_.grace_seconds));
}

}  // namespace ringrun::detail
