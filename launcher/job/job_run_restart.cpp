// From the end of one attempt to the start of the next.
#include <csignal>

#include "launcher/job/job_run.hpp"

namespace ringrun::detail {

// No world is left, and the verdict is written.
void JobRun::restart_or_stop() {
  if (!is_worth_a_restart_ || !restarts_.is_one_left() || callers_exception_) return loop_.stop();
  if (cancellation_) return give_up_restart();
  if (!input_.rewind()) {
    output_.print_message(
        "notice: the job is not restarted, since it has read more of standard input than ringrun "
        "keeps; redirect the input from a file, which can be read again");
    return output_.when_written([this] { loop_.stop(); });
  }
  const Restarts::Announcement announcement = restarts_.advance();
  output_.print_message("notice: " + announcement.notice);
  awaits_restart_ = true;
  restart_delay_.after(announcement.pause, [this] { restart(); });
}

void JobRun::forbid_restart(const std::string& reason, int exit_status) {
  if (!cancellation_) cancellation_ = {exit_status, reason};
  if (awaits_restart_) give_up_restart();
}

// The job ends as if the next attempt had been cancelled at once.
void JobRun::give_up_restart() {
  restart_delay_.cancel();
  awaits_restart_ = is_worth_a_restart_ = false;
  result_.exit_status = cancellation_->exit_status;
  result_.verdict = cancellation_->verdict;
  result_.culprit = kNoRank;
  world_of_lost_host_.reset();
  verdict_is_due_ = result_.exit_status != 128 + SIGPIPE;
  finish_if_over();
}

void JobRun::restart() {
  key_ = control::JobKey::random();  // which shuts out whatever is left on a lost host
  universe_ = {restarts_.job().placement.hosts, options_.oversubscription};
  names_ = {};
  shared_calls_ = {};
  mismatch_.reset();
  mismatch_delay_.cancel();
  verdict_delay_.cancel();
  world_of_lost_host_.reset();
  failed_world_.reset();
  next_world_ = 0;
  awaits_restart_ = is_worth_a_restart_ = finishing_ = lingering_reported_ = false;
  result_ = {.restarts = restarts_.count()};
  try {
    add_world(options_, restarts_.job()).run->start(key_);
  } catch (const Error& error) {  // such as a key file that is gone
    cancel(error.what(), error.fault() == Fault::invalid_argument ? 2 : 1);
    if (worlds_.empty()) finish_if_over();
  }
}

}  // namespace ringrun::detail
