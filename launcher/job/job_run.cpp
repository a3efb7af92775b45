#include "launcher/job/job_run.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

namespace ringrun::detail {
namespace {

// How long an interrupted job waits for a reader that takes none of its output.
constexpr std::chrono::seconds kReaderPatience{1};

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
      links_(loop_.io(), hosts_,
             {[this](int host, const Note& note) { take_note(host, note); },
              [this](int host, const std::string& what) { host_lost(host, what); }}),
      pmi_(hosts_.size(), [this](const Note& note) { links_.broadcast(note); }),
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
  settings.on_warning = [this](const std::string& text) { output_.say("warning: " + text); };
  settings.on_notice = [this](const std::string& text) { output_.say("notice: " + text); };
  return settings;
}

JobOutput::Settings JobRun::output_settings() {
  JobOutput::Settings settings{.tags_lines = options_.tag_output};
  settings.on_error = [this](OutputStream stream, int number) {
    const bool had_failed = !result_.passed();
    end_at_users_wish(
        fmt::format("cannot write to standard {}{}",
                    stream == OutputStream::out ? "output: " : "error: ", std::strerror(number)),
        number == EPIPE ? 128 + SIGPIPE : 1);
    // After `| head`, other programs end without a word too.
    if (number == EPIPE && !had_failed) verdict_is_due_ = false;
    if (finishing_) print_verdict();
  };
  if (!job_.on_line) return settings;
  settings.on_line = [this](int rank, std::string_view line) {
    try {
      if (!callers_exception_) job_.on_line(rank, line);
    } catch (...) {
      callers_exception_ = std::current_exception();
      coordinator_.stand_down();
      end_ranks();
    }
  };
  return settings;
}

JobResult JobRun::run() {
  loop_.post([this] { listen_and_start(); });
  loop_.run();
  if (callers_exception_) std::rethrow_exception(callers_exception_);
  return result_;
}

void JobRun::listen_and_start() {
  const bool is_local = std::all_of(hosts_.begin(), hosts_.end(),
                                    [](const JobHost& host) { return host.route == Route::fork; });
  const control::ListenSettings settings{control::JobKey::random(),
                                         is_local ? control::loopback_address() : "",
                                         options_.runtime.port_range};
  try {
    listener_.emplace(loop_.io(), settings, [this](control::Connection connection) {
      const control::Role role = connection.dialler().role;
      if (role == control::Role::rank) coordinator_.adopt(connection.into_channel());
      if (role == control::Role::daemon) links_.adopt(connection.into_channel());
    });
  } catch (const Error& error) {
    return coordinator_.fail({error.what(), 1, error.fault()});
  }
  say_verbosely(fmt::format("the launcher listens on port {}", listener_->port()));
  starters_.start(settings.key, listener_->port());
}

void JobRun::take_note(int host, const Note& note) {
  switch (note.say) {
    case Say::hello:
      starters_.note_progress(host, Reached::launcher);
      return links_.send(host, plans_.plan_for(host));
    case Say::ready: return host_ready(host, note);
    case Say::refused:
      return coordinator_.fail(
          {fmt::format("{} {}", hosts_[host].describe(), note.text), note.value});
    case Say::input_taken: return forward_input();
    case Say::barrier_in: return pmi_.host_entered_barrier(note.text);
    case Say::pmi_in_use: pmi_.note_use(); break;
    case Say::suspended:
      if (hosts_to_suspend_ == 0) return;
      if (--hosts_to_suspend_ == 0) stop_until_continued();
      return;
    case Say::lingering: return say_that_processes_linger();
    case Say::killed:
      if (note.rank != kNoRank) return take_rank_note(host, note);
      return hosts_past_grace_.push_back(host);
    case Say::leaving:
      return coordinator_.host_lost(hosts_[host].host->name, std::string(note.text));
    case Say::finished:
      starters_.note_progress(host, Reached::finish);
      links_.close(host);
      return finish_if_hosts_are_done();
    default: take_rank_note(host, note);
  }
  if (const auto desertion = pmi_.desertion(); desertion && !ending_) {
    blame_rank(desertion->rank, desertion->what, 1);
  }
  if (ranks_ended_ == job_.placement.size()) end_ranks();
}

void JobRun::take_rank_note(int host, const Note& note) {
  if (note.rank < 0 || note.rank >= job_.placement.size() || host_of_rank_[note.rank] != host) {
    throw Error(Fault::internal, "it spoke of a rank that is not its own");
  }
  switch (note.say) {
    case Say::started:
      coordinator_.rank_started(note.rank, note.value);
      say_verbosely("started " + coordinator_.describe_rank(note.rank));
      if (note.rank == plans_.input_rank()) forward_input();
      return;
    case Say::ended:
      if (hosts_[host].route == Route::slurm && WIFSIGNALED(note.value) &&
          WTERMSIG(note.value) == SIGKILL)
        return hold_killed_rank(note.rank, note.value);
      ++ranks_ended_;
      if (note.value == 0) pmi_.note_clean_exit(note.rank, static_cast<PmiState>(note.detail));
      return coordinator_.rank_ended(note.rank, note.value);
    case Say::stopped: return coordinator_.rank_stopped(note.rank, note.value);
    case Say::continued: return coordinator_.rank_continued(note.rank);
    case Say::killed: return ranks_past_grace_.push_back(note.rank);
    case Say::rank_fault: return blame_rank(note.rank, note.text, note.value);
    case Say::output: {
      const Note credit{Say::credit, kNoRank, note.value, static_cast<int>(note.text.size())};
      return output_.take(note.rank, static_cast<OutputStream>(note.value), note.text,
                          note.detail != 0, [this, host, credit] { links_.send(host, credit); });
    }
    default: throw Error(Fault::internal, "it sent a note that is not for the launcher");
  }
}

// Slurm ends a step by killing its processes one by one. If the daemon follows, no rank is to
// blame.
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

void JobRun::host_ready(int host, const Note& note) {
  if (!note.text.empty()) {
    output_.say(fmt::format("warning: {} {}", hosts_[host].describe(), note.text));
  }
  say_verbosely(
      fmt::format("{} is ready, at {}", hosts_[host].describe(), links_.address_of(host)));
  if (host == 0) master_port_ = note.value;
  if (++hosts_ready_ < hosts_.size() || ending_) return;
  const std::string& master = links_.address_of(0);
  links_.broadcast(
      {Say::start, kNoRank, master_port_, 0, control::is_loopback(master) ? "" : master});
}

void JobRun::host_lost(int host, const std::string& what_happened) {
  if (result_.passed()) lost_host_ = host;
  coordinator_.host_lost(hosts_[host].host->name, what_happened);
  finish_if_hosts_are_done();
}

void JobRun::forward_input() {
  input_.read([this](std::string_view bytes) {
    links_.send(host_of_rank_.at(plans_.input_rank()), {.say = Say::input, .text = bytes});
  });
}

void JobRun::blame_rank(int rank, std::string_view what, int exit_status) {
  coordinator_.fail({fmt::format("{} {}", coordinator_.describe_rank(rank), what), exit_status,
                     Fault::peer_failed, rank});
}

void JobRun::say_verbosely(const std::string& text) {
  if (options_.runtime.verbose) output_.say(text);
}

void JobRun::take_signal(int number) {
  switch (number) {
    case SIGCHLD: return starters_.reap();
    case SIGPIPE: return;
    case SIGQUIT:
      return coordinator_.request_status(
          [this](const std::string& text) { output_.say("notice: " + text); });
    case SIGUSR1:
    case SIGUSR2: return links_.broadcast({Say::forward_signal, kNoRank, number});
    case SIGTSTP: return suspend();
    default: return interrupt(number);
  }
}

// Only Ctrl-C counts twice: `timeout` and batch systems send their SIGTERM more than once.
void JobRun::interrupt(int signal_number) {
  if (!std::exchange(interrupted_, true)) {
    grace_ends_at_ = control::Clock::now() + to_duration(options_.grace_seconds);
    abandon_stuck_output();
    end_at_users_wish("the job was ended by " + signal_name(signal_number), 128 + signal_number);
  } else if (signal_number == SIGINT) {
    grace_is_cut_ = true;
    links_.broadcast({Say::end, kNoRank, 1});
  }
}

// While ranks may still be saving, the reader has time too.
void JobRun::abandon_stuck_output() {
  output_.forget_progress();
  output_deadline_.after(kReaderPatience, [this] {
    if (ranks_ended_ == job_.placement.size() || links_.open_count() == 0 || grace_is_cut_ ||
        control::Clock::now() > grace_ends_at_) {
      output_.abandon_stuck_files();
    }
    abandon_stuck_output();
  });
}

void JobRun::suspend() {
  hosts_to_suspend_ = links_.open_count();
  links_.broadcast({Say::suspend});
  suspend_deadline_.after(std::chrono::seconds(hosts_to_suspend_ > 0 ? 1 : 0),
                          [this] { stop_until_continued(); });
}

void JobRun::stop_until_continued() {
  hosts_to_suspend_ = 0;
  suspend_deadline_.cancel();
  ::raise(SIGSTOP);
  links_.broadcast({Say::resume});
}

void JobRun::end_at_users_wish(const std::string& reason, int exit_status) {
  coordinator_.stand_down();
  fail(reason, exit_status);
}

void JobRun::fail(const std::string& verdict, int exit_status) {
  if (!result_.passed() || callers_exception_) return;
  result_ = {exit_status, verdict};
  verdict_is_due_ = true;
  // It is best read after the last words that are under way: a rank's, or a lost host's starter's.
  verdict_delay_.after(std::chrono::milliseconds(lost_host_ ? 1000 : 250),
                       [this] { print_verdict(); });
  links_.wind_down(true);
  end_ranks();
}

void JobRun::end_ranks() {
  if (std::exchange(ending_, true)) return;
  starters_.start_no_more();
  links_.wind_down(false);
  // Later, so that the coordinator's word to the ranks goes out before their SIGTERM.
  loop_.post([this] {
    links_.broadcast({Say::end});
    finish_if_hosts_are_done();
  });
}

void JobRun::finish_if_hosts_are_done() {
  if (!ending_ || links_.open_count() > 0 || std::exchange(finishing_, true)) return;
  output_.flush_last_lines(OutputStream::out);
  output_.flush_last_lines(OutputStream::err);
  if (!lost_host_) print_verdict();
  starters_.release([this] {
    print_verdict();
    say_what_was_killed();
    output_.when_written([this] { loop_.stop(); });
  });
}

void JobRun::print_verdict() {
  if (!std::exchange(verdict_is_due_, false)) return;
  if (lost_host_) result_.verdict += starters_.last_words(*lost_host_);
  output_.flush_last_lines(OutputStream::err);
  output_.say("error: " + result_.verdict);
}

void JobRun::say_that_processes_linger() {
  if (std::exchange(told_of_lingering_, true)) return;
  output_.say(fmt::format(
      "notice: the job's processes have up to {:g} s to end after their SIGTERM; {} kills them now",
      options_.grace_seconds, interrupted_ ? "Ctrl-C" : "Ctrl-C twice"));
}

void JobRun::say_what_was_killed() {
  std::string killed = ranks_past_grace_.empty() ? "" : format_ranks(ranks_past_grace_);
  std::vector<int> parents;
  for (const int host : hosts_past_grace_) {
    parents.insert(parents.end(), hosts_[host].ranks.begin(), hosts_[host].ranks.end());
  }
  if (!parents.empty()) {
    killed +=
        (killed.empty() ? "processes left by " : " and processes left by ") + format_ranks(parents);
  }
  if (killed.empty()) return;
  output_.say(grace_is_cut_
                  ? fmt::format("warning: SIGKILL ended {} at the second Ctrl-C", killed)
                  : fmt::format("warning: SIGKILL ended {}, still running {:g} s after SIGTERM; "
                                "--grace gives more time",
                                killed, options_.grace_seconds));
}

}  // namespace ringrun::detail
