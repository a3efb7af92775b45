#include "launcher/job/job_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/wait_status.hpp"
#include "runtime/control/diagnosis/job_view.hpp"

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

// MPICH's variable.
std::optional<int> given_universe_size() {
  constexpr const char* kName = "MPIEXEC_UNIVERSE_SIZE";
  const char* value = std::getenv(kName);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return parse_integer(value, kName, 1, kMostRanks);
}

}  // namespace

JobRun::JobRun(const LaunchOptions& options, Job job, OnLine on_line)
    : options_(options),
      on_line_(std::move(on_line)),
      restarts_(options, std::move(job), key_.job),
      universe_(restarts_.job().placement.hosts, options.oversubscription),
      output_(loop_, output_settings()),
      input_(loop_, options.max_restarts > 0),
      time_limit_(loop_.io()),
      mismatch_delay_(loop_.io()),
      verdict_delay_(loop_.io()),
      output_deadline_(loop_.io()),
      suspend_deadline_(loop_.io()),
      restart_delay_(loop_.io()) {}

JobRun::JobRun(const LaunchOptions& options, const Job& job) : JobRun(options, job, job.on_line) {
  loop_.post([this, &first = add_world(options, job)] { first.run->start(key_); });
  if (!options.log_folder.empty())
    output_.open_logs(loop_, options.log_folder, job.placement.size());
}

JobRun::JobRun(const LaunchOptions& options, std::vector<Host> hosts, Descriptor ticket_pipe)
    : JobRun(options, Job{.placement = {.hosts = std::move(hosts)}}, OnLine()) {
  next_world_ = 1;  // the parent's is the first
  has_parent_ = true;
  parent_.emplace(loop_.io(), options.runtime.port_range, std::move(ticket_pipe),
                  ParentChannel::Events{std::bind_front(&JobRun::take_parent_request, this),
                                        [this] { lose_parent(); }});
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
  if (!on_line_) return settings;
  settings.on_line = [this](int rank, std::string_view line) {
    try {
      if (!callers_exception_) on_line_(rank, line);
    } catch (...) {
      callers_exception_ = std::current_exception();
      for (auto& [number, world] : worlds_) {
        world.run->coordinator().begin_shutdown();
        world.run->end(false);
      }
    }
  };
  return settings;
}

JobResult JobRun::run() {
  signals_.emplace(loop_.io(), signals_for_a_job(), [this](int number) { take_signal(number); });
  if (options_.timeout_seconds > 0) {
    time_limit_.after(to_duration(options_.timeout_seconds), [this] { time_out(); });
  }
  serve_status();
  loop_.run();
  if (callers_exception_) std::rethrow_exception(callers_exception_);
  return result_;
}

JobRun::World& JobRun::add_world(LaunchOptions options, Job job) {
  const int number = next_world_;
  const int universe_size = given_universe_size().value_or(universe_.size(job.placement.size()));
  job.variables[control::kWorldVariable] = std::to_string(number);
  job.variables[control::kUniverseVariable] =
      std::to_string(std::max(universe_size, job.placement.size()));
  restarts_.introduce(job);
  auto run = std::make_shared<WorldRun>(loop_, output_, input_, number, std::move(options),
                                        std::move(job), events_of(number));
  if (!options_.trace_file.empty()) run->trace_into(trace_file());
  universe_.occupy(run->job().placement);
  shared_calls_.add_world(number, run->job().placement.size());
  return worlds_[next_world_++] = {std::move(run)};
}

TraceFile& JobRun::trace_file() {
  if (trace_file_) return *trace_file_;
  return trace_file_.emplace(options_.trace_file, [this](const std::string& text) {
    output_.print_message("warning: " + text);
  });
}

WorldRun::Events JobRun::events_of(int number) {
  return {.on_verdict = [this, number](const auto& verdict) { take_verdict(number, verdict); },
          .on_message =
              [this, number](std::string_view level, const std::string& text) {
                output_.print_message(fmt::format("{}{}{}", level, label_of(number), text));
              },
          .on_request = std::bind_front(&JobRun::take_rank_request, this, number),
          .on_digests = std::bind_front(&JobRun::take_digests, this, number),
          .on_host_suspended =
              [this] {
                if (hosts_to_suspend_ == 0) return;
                if (--hosts_to_suspend_ == 0) stop_until_continued();
              },
          .on_lingering = [this] { report_lingering(); },
          .on_hosts_done = [this, number] { hosts_done(number); },
          .on_ended = [this, number] { loop_.post([this, number] { remove_world(number); }); }};
}

// Empty until the job spawns.
std::string JobRun::label_of(int number) const {
  const auto world = worlds_.find(number);
  if (next_world_ == 1 || world == worlds_.end()) return "";
  const std::vector<Program> programs = programs_of(world->second.run->job());
  return fmt::format("world {} ({}{}): ", number, quote(programs[0].command[0]),
                     programs.size() > 1 ? " and others" : "");
}

void JobRun::take_verdict(int number, const control::Verdict& verdict) {
  if (has_failed()) return;
  World& world = worlds_.at(number);
  if (refuse_spawn(world, verdict.text)) return world.run->end(true);
  if (world.run->has_lost_host()) world_of_lost_host_ = world.run;
  std::string text = label_of(number) + verdict.text;
  // A coordinator that finds no culprit in its own world can only add to what the digests show.
  if (mismatch_ && verdict.fault == Fault::mismatch && verdict.culprit == kNoRank)
    text = *mismatch_ + control::indent_lines({text});
  fail_all_ranks(text, verdict.exit_status);
  failed_world_ = number;
  if (number == 0) result_.culprit = verdict.culprit;
  // A mistake in the options or the files would only be met again.
  if (verdict.fault == Fault::invalid_argument) is_worth_a_restart_ = false;
}

// The verdict is held, since a coordinator that sees the difference too can name the calls.
void JobRun::take_digests(int number, int rank, const control::DigestBatch& batch) {
  constexpr std::chrono::milliseconds kMismatchDelay{2500};
  if (mismatch_) return;
  mismatch_ = shared_calls_.record(number, rank, batch);
  if (mismatch_) mismatch_delay_.after(kMismatchDelay, [this] { fail_all_ranks(*mismatch_, 1); });
}

void JobRun::hosts_done(int number) {
  World& world = worlds_.at(number);
  universe_.vacate(world.run->job().placement);
  if (!has_failed()) refuse_spawn(world, "its processes ended without calling MPI_Init");
  const auto is_done = [](const auto& entry) { return entry.second.run->are_hosts_done(); };
  if (!std::ranges::all_of(worlds_, is_done)) return;
  finishing_ = !has_parent_ || has_failed();
  output_.flush_last_lines(OutputStream::out);
  output_.flush_last_lines(OutputStream::err);
  if (!world_of_lost_host_) print_verdict();
}

void JobRun::remove_world(int number) {
  note_killed(number);
  if (number == 0) result_.accounts = worlds_.at(number).run->coordinator().accounts();
  restarts_.note(worlds_.at(number).run->aftermath(failed_world_ == number));
  worlds_.erase(number);
  finish_if_over();
}

void JobRun::finish_if_over() {
  if (!worlds_.empty()) return;
  if (mismatch_) fail(*mismatch_, 1);
  print_verdict();
  for (const std::string& text : std::exchange(last_warnings_, {})) output_.print_message(text);
  if (!has_parent_ || has_failed()) return output_.when_written([this] { restart_or_stop(); });
  if (!parents_finish_) return;
  output_.when_written(
      [reply = std::exchange(parents_finish_, nullptr)] { reply(control::Answer::grant()); });
}

void JobRun::time_out() {
  constexpr int kTimedOutStatus = 124;  // as timeout(1) gives
  const std::string reason =
      fmt::format("the job reached its time limit of {:g} s", options_.timeout_seconds);
  forbid_restart(reason, kTimedOutStatus);
  request_status([this, reason](const std::string& places) {
    const auto is_running = [](const auto& entry) { return !entry.second.run->have_ranks_ended(); };
    if (std::ranges::none_of(worlds_, is_running) || has_failed()) return;
    cancel(fmt::format("{}; {}", reason, places), kTimedOutStatus);
  });
}

void JobRun::take_signal(int number) {
  switch (number) {
    case SIGCHLD:
      for (auto& [world_number, world] : worlds_) world.run->reap();
      return;
    case SIGPIPE: return;
    case SIGQUIT:
      return request_status([this](const std::string& text) {
        if (!text.empty()) output_.print_message("notice: " + text);
      });
    case SIGUSR1:
    case SIGUSR2: return tell_daemons({MessageType::forward_signal, kNoRank, number});
    case SIGTSTP: return suspend();
    default: return interrupt(number);
  }
}

void JobRun::tell_daemons(const DaemonMessage& message) {
  for (auto& [number, world] : worlds_) world.run->tell_daemons(message);
}

void JobRun::request_status(std::function<void(const std::string&)> on_status, bool with_stacks) {
  // Each world holds it until it has answered or ended.
  struct Survey {
    ~Survey() {
      std::string text;
      for (const auto& [number, part] : parts) text.append(text.empty() ? "" : "\n").append(part);
      loop.post([on_status = std::move(on_status), text] { on_status(text); });
    }

    control::EventLoop& loop;
    std::function<void(const std::string&)> on_status;
    std::map<int, std::string> parts{};
  };
  const std::shared_ptr<Survey> survey(new Survey{loop_, std::move(on_status)});
  for (const auto& entry : worlds_) {
    entry.second.run->coordinator().request_status(
        [this, survey, number = entry.first](const std::string& text) {
          survey->parts[number] = label_of(number) + text;
        },
        with_stacks);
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
    tell_daemons({MessageType::end, kNoRank, 1});
  }
}

// Output is kept during the grace period, while ranks may still be saving their state.
void JobRun::abandon_stuck_output() {
  output_.forget_progress();
  output_deadline_.after(kReaderTimeout, [this] {
    const bool are_ranks_gone = std::ranges::all_of(worlds_, [](const auto& entry) {
      return entry.second.run->have_ranks_ended() || entry.second.run->open_daemons() == 0;
    });
    if (are_ranks_gone || grace_is_cut_ || control::Clock::now() > grace_ends_at_) {
      output_.abandon_stuck_files();
    }
    abandon_stuck_output();
  });
}

void JobRun::suspend() {
  hosts_to_suspend_ = 0;
  for (const auto& [number, world] : worlds_) hosts_to_suspend_ += world.run->open_daemons();
  tell_daemons({MessageType::suspend});
  suspend_deadline_.after(std::chrono::seconds(hosts_to_suspend_ > 0 ? 1 : 0),
                          [this] { stop_until_continued(); });
}

void JobRun::stop_until_continued() {
  hosts_to_suspend_ = 0;
  suspend_deadline_.cancel();
  ::raise(SIGSTOP);
  tell_daemons({MessageType::resume});
}

void JobRun::cancel(const std::string& reason, int exit_status) {
  for (auto& [number, world] : worlds_) world.run->coordinator().begin_shutdown();
  const bool had_failed = has_failed();
  fail(reason, exit_status);
  if (!had_failed) is_worth_a_restart_ = false;
  forbid_restart(reason, exit_status);
}

void JobRun::fail(const std::string& verdict, int exit_status) {
  if (has_failed()) return;
  result_.exit_status = exit_status;
  result_.verdict = verdict;
  is_worth_a_restart_ = true;
  verdict_is_due_ = true;
  // Delayed, so that it follows the last output of a rank or of a lost host's starter.
  verdict_delay_.after(std::chrono::milliseconds(world_of_lost_host_ ? 1000 : 250),
                       [this] { print_verdict(); });
  for (auto& [number, world] : worlds_) world.run->end(true);
  if (has_parent_) loop_.post([this] { finish_if_over(); });  // it may have no world
}

// Also makes the ranks' calls fail, in the worlds that have given no verdict themselves.
void JobRun::fail_all_ranks(const std::string& verdict, int exit_status) {
  if (has_failed()) return;
  fail(verdict, exit_status);
  for (auto& [number, world] : worlds_) {
    control::Coordinator& coordinator = world.run->coordinator();
    if (!coordinator.verdict()) coordinator.fail({verdict, exit_status});
  }
}

void JobRun::print_verdict() {
  if (!std::exchange(verdict_is_due_, false)) return;
  if (world_of_lost_host_) result_.verdict += world_of_lost_host_->lost_host_output();
  output_.flush_last_lines(OutputStream::err);
  output_.print_message("error: " + result_.verdict);
}

void JobRun::report_lingering() {
  if (std::exchange(lingering_reported_, true)) return;
  output_.print_message(fmt::format(
      "notice: the job's processes have up to {:g} s to end after their SIGTERM; {} kills them now",
      options_.grace_seconds, interrupted_ ? "Ctrl-C" : "Ctrl-C twice"));
}

void JobRun::note_killed(int number) {
  const std::string killed = worlds_.at(number).run->name_killed();
  if (killed.empty()) return;
  const std::string when =
      grace_is_cut_ ? " at the second Ctrl-C"
                    : fmt::format(", still running {:g} s after SIGTERM; --grace gives more time",
                                  options_.grace_seconds);
  last_warnings_.push_back(
      fmt::format("warning: {}SIGKILL ended {}{}", label_of(number), killed, when));
}

}  // namespace ringrun::detail
