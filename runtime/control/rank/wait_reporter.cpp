#include "runtime/control/rank/wait_reporter.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <algorithm>
#include <tuple>

#include "base/proc_files.hpp"
#include "base/text.hpp"
#include "runtime/control/diagnosis/job_view.hpp"

namespace ringrun::detail::control {
namespace {

std::string read_of_thread(int thread, std::string_view file) {
  return read_proc_file(fmt::format("/proc/self/task/{}/{}", thread, file));
}

// PyTorch's backend names its threads likewise, but makes calls on them.
bool is_helper_thread(int thread) {
  const std::string name = read_of_thread(thread, "comm");
  return name.starts_with("ringrun-") && !name.starts_with("ringrun-torch");
}

// Whether it is in a system call that waits for something other than the clock.
bool waits_outside_library(int thread) {
  const std::string text = read_of_thread(thread, "syscall");
  const std::vector<std::string_view> words = split(text, ' ');
  const std::optional<std::uint64_t> call = leading_number(text);
  if (!call || words.size() < 3) return false;
  switch (*call) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall: return false;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6: return leading_number(words[1]) != 0U;
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll: return leading_number(words[2]) != 0U;
    default: return true;
  }
}

// A main thread in a futex may be joining the thread that waits.
bool is_main_thread_at_work() {
  const std::string text = read_of_thread(::getpid(), "syscall");
  return !text.empty() && leading_number(text) != std::uint64_t{SYS_futex};
}

}  // namespace

void WaitReporter::begin_round() {
  Journal::begin_round();
  for (const LinkTraffic& link : listener_.count_traffic()) {
    LinkHistory& history = links_[link.peer];
    if (link.sent != history.latest.sent || link.received != history.latest.received)
      history.moved_in_round = Journal::round();
    history.sent_before = history.latest.sent;
    history.latest = link;
  }
}

bool WaitReporter::is_live(Wait& wait) {
  if (!wait.polled_at) return true;
  const auto now = std::chrono::steady_clock::now();
  if (now - *wait.polled_at > Wait::kPollLifetime) return false;
  if (wait.naps && waits_outside_library(wait.thread)) poller_busy_at_ = now;
  wait.since = std::max(wait.since, poller_busy_at_);
  return now - poller_busy_at_ > Wait::kPollLifetime;
}

std::optional<Wait> WaitReporter::wait() {
  const auto weight = [main_thread = ::getpid()](const Wait& wait) {
    return std::tuple(wait.collective, wait.thread == main_thread, !wait.any_peer,
                      -wait.since.time_since_epoch());
  };
  std::optional<Wait> chosen;
  for (Wait& wait : journal_.waits()) {
    if (is_live(wait) && (!chosen || weight(wait) > weight(*chosen))) chosen = std::move(wait);
  }
  // A thread that listens for anyone, beside a main thread that works, keeps nobody waiting.
  const bool is_listener =
      chosen && chosen->any_peer && !chosen->collective && chosen->thread != ::getpid();
  return is_listener && is_main_thread_at_work() ? std::nullopt : chosen;
}

std::optional<Wait> WaitReporter::wait_among_threads() {
  std::optional<Wait> chosen = wait();
  // While one thread is in a call, others may call only if the program has asked for that.
  if (!chosen || (!journal_.allows_threads() && !chosen->polled_at)) return chosen;
  const std::vector<int> threads = list_proc_ids("/proc/self/task");
  chosen->has_other_threads = threads.empty() || std::ranges::any_of(threads, [&](int thread) {
                                return thread != chosen->thread && !is_helper_thread(thread);
                              });
  return chosen;
}

std::vector<LinkTraffic> WaitReporter::links(const std::optional<Wait>& wait, bool is_finalizing) {
  const bool is_in_library = wait && wait->takes_frames;
  const bool is_still = is_in_library && wait->quiet_since <= wait->since && !wait->polled_at;
  std::vector<LinkTraffic> all = listener_.count_traffic();
  for (LinkTraffic& link : all) {
    if (!is_still) link.sent = std::min(link.sent, links_[link.peer].sent_before);
    if (link.needs_sender && !is_in_library && !is_finalizing) link.sent = 0;
  }
  if (all.size() <= kMostReportedLinks) return all;
  const RankSet awaited = wait ? RankSet(wait->peers) : RankSet();
  std::ranges::nth_element(
      all, all.begin() + kMostReportedLinks, std::greater(), [&](const LinkTraffic& link) {
        return std::pair(awaited.contains(link.peer), links_[link.peer].moved_in_round);
      });
  all.resize(kMostReportedLinks);
  return all;
}

}  // namespace ringrun::detail::control
