#include "transport/messaging/wait_meter.hpp"

#include <fcntl.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace ringrun::detail {
namespace {

bool is_bound_to_one_core() {
  constexpr int kThreadsOfACore = 2;
  cpu_set_t cpus;
  return ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) <= kThreadsOfACore &&
         CPU_COUNT(&cpus) < ::sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace

void WaitMeter::start(const CallSigns& signs, bool shares_cpus) {
  const std::lock_guard lock(mutex_);
  main_thread_ = std::this_thread::get_id();
  // A rank that loses a core of its own to another program is slow in earnest. Any other that
  // stands in line only shows where the scheduler has put it for now.
  if (shares_cpus || !is_bound_to_one_core())
    schedstat_.reset(::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
  signs_ = &signs;
  read_at_ = counted_until_ = Clock::now();
  run_delay_at_reading_ = run_delay();
}

void WaitMeter::stop() noexcept {
  const std::lock_guard lock(mutex_);
  signs_ = nullptr;
}

// The file holds the nanoseconds on a CPU, those in line for one, and a count.
WaitMeter::Clock::duration WaitMeter::run_delay() const noexcept {
  std::array<char, 64> text{};
  const ssize_t length = schedstat_ ? ::pread(schedstat_.get(), text.data(), text.size(), 0) : 0;
  char* const end = text.data() + std::max<ssize_t>(length, 0);
  const char* const blank = std::find(text.data(), end, ' ');
  std::int64_t nanoseconds = 0;
  if (blank != end) std::from_chars(blank + 1, end, nanoseconds);
  return std::chrono::nanoseconds(nanoseconds);
}

std::optional<WaitMeter::Reading> WaitMeter::take() {
  const std::lock_guard lock(mutex_);
  if (signs_ == nullptr) return std::nullopt;
  const Clock::time_point now = Clock::now();
  if (waiting_since_) count(*waiting_since_, now);
  Reading reading = std::exchange(reading_, {});
  reading.elapsed = now - std::exchange(read_at_, now);

  const Clock::duration delay = run_delay();
  reading.preempted = std::max(
      delay - std::exchange(run_delay_at_reading_, delay) - std::exchange(run_delay_in_waits_, {}),
      Clock::duration{});
  const std::uint32_t tests = signs_->tests.load(std::memory_order_relaxed);
  reading.tests = tests - std::exchange(tests_at_reading_, tests);
  reading.is_busy_in_call = !waiting_since_ && signs_->is_in_call.load(std::memory_order_relaxed);
  return reading;
}

void WaitMeter::count(Clock::time_point since, Clock::time_point until) noexcept {
  if (until <= counted_until_) return;
  reading_.waited += until - std::max(since, counted_until_);
  counted_until_ = until;
}

void WaitMeter::begin_wait(Clock::time_point since) noexcept {
  const std::lock_guard lock(mutex_);
  waiting_since_ = since;
}

void WaitMeter::cancel_wait() noexcept {
  const std::lock_guard lock(mutex_);
  waiting_since_.reset();
}

void WaitMeter::end_wait(const EndedWait& wait) noexcept {
  const std::lock_guard lock(mutex_);
  if (is_main_thread()) {
    waiting_since_.reset();
    run_delay_in_waits_ += wait.run_delay;
  } else if (wait.mover.context == 0) {
    return;  // a thread that listens for messages holds nothing up
  }
  count(wait.since, wait.until);
  ++reading_.waits;
  if (wait.mover == Mover{}) return;
  auto share = std::ranges::find(reading_.shares, wait.mover, &Share::mover);
  if (share == reading_.shares.end()) {
    share = std::ranges::min_element(reading_.shares, {}, &Share::waited);
    *share = {wait.mover};
  }
  share->waited += wait.until - wait.since;
}

}  // namespace ringrun::detail
