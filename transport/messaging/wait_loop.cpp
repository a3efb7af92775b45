#include "transport/messaging/wait_loop.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/processor.hpp"
#include "transport/messaging/idle_stretch.hpp"
#include "transport/messaging/polling_detector.hpp"

namespace ringrun::detail {
namespace {

using WaitClock = std::chrono::steady_clock;

// Most waits end within these, and so never read the clock.
constexpr int kUntimedSpins = 64;
// Where ranks share a core, one yield can take longer than `yield_until`, so a few are not timed.
constexpr int kUntimedYields = 4;
constexpr std::chrono::microseconds kLongestLoneYield{2};
// An unexpected frame stays in its link this long, since its reader usually comes soon.
constexpr std::chrono::microseconds kDrainAfter{50};
constexpr std::chrono::milliseconds kSecondLookAfter{1};
// Between two polls of a GPU. So a nap adds at most an eighth to a wait.
constexpr int kWaitedPerNap = 8;
constexpr std::chrono::milliseconds kLongestNap{1};
constexpr std::size_t kMostTransports = 4;  // the fourth is TCP to other worlds

}  // namespace

Alarm::Alarm()
    : event_(Descriptor::checked(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "create an eventfd")) {}

void Alarm::ring() const noexcept { ::eventfd_write(event_.get(), 1); }

void Alarm::silence() const noexcept {
  eventfd_t count = 0;
  ::eventfd_read(event_.get(), &count);
}

void WaitLoop::wait(WaitCondition& condition, const WaitPolicy& policy) {
  const bool spins_first = policy.spin_until.count() > 0 && spins();
  const int untimed_passes =
      spins_first ? kUntimedSpins : (policy.yield_until.count() > 0 ? kUntimedYields : 0);
  std::uint64_t movements = messenger_.movements();
  int idle_passes = 0;
  WaitClock::time_point idle_since;
  WaitClock::duration idle_time{};
  bool is_stalled = false;
  std::optional<IdleStretch> stretch;

  while (!condition.is_met()) {
    driver_ = &condition;
    if (stretch) [[unlikely]] {
      stretch->pass(idle_time >= kDrainAfter ? Drain::full : Drain::lazy);
    } else {
      messenger_.pass(Drain::lazy);
    }
    if (messenger_.movements() != movements) {
      movements = messenger_.movements();
      idle_passes = 0;
      idle_time = {};
      stretch.reset();
      if (std::exchange(is_stalled, false)) condition.resumed();
      continue;
    }
    if (idle_passes < untimed_passes) {
      ++idle_passes;
      pause(!spins_first);
      continue;
    }
    const WaitClock::time_point now = WaitClock::now();
    if (idle_passes == untimed_passes) idle_since = now;
    idle_passes = untimed_passes + 1;
    idle_time = now - idle_since;
    if (!stretch && (idle_time >= kDrainAfter || idle_time >= policy.yield_until))
      stretch.emplace(messenger_, &policy == &policy_ ? meter_ : nullptr, idle_since);
    if (stretch) stretch->extend(now);
    if (idle_time < policy.yield_until) {
      pause(is_cpu_contended_ || idle_time >= policy.spin_until);
      continue;
    }
    if (!is_stalled && policy.stalled_after.count() >= 0 && idle_time >= policy.stalled_after) {
      is_stalled = true;
      condition.stalled(idle_since);
    }
    stretch->fall_asleep();
    sleep(condition, is_stalled ? std::chrono::milliseconds{-1} : policy.stalled_after,
          std::min<std::chrono::nanoseconds>(idle_time / kWaitedPerNap, kLongestNap));
    stretch->wake_up();
  }
  messenger_.flush();
  if (is_stalled) condition.resumed();
}

void WaitLoop::tend(Transport& transport) {
  if (has_sleeper_) return;
  transport.disarm();  // reads its events, as after a sleep
  while (transport.poll()) messenger_.note_movement();
}

// A program that tests in a loop is waiting too, and the rank that it waits for may need its CPU.
[[gnu::noinline]] void WaitLoop::step_on_shared_cpu() {
  static thread_local PollingDetector detector;
  const std::uint64_t movements = messenger_.movements();
  const WaitClock::time_point start = WaitClock::now();
  messenger_.pass_and_flush(Drain::full);
  if (!detector.note_step(start, WaitClock::now(), messenger_.movements() != movements)) return;
  pause(true);
  detector.note_return(WaitClock::now());
}

void WaitLoop::pause(bool yields) {
  // The scheduler may put two ranks on one CPU although there are enough, and then a spin only
  // keeps the awaited rank from running.
  const bool is_timed = yields && policy_.spin_until.count() > 0;
  unlock();
  const WaitClock::time_point start = is_timed ? WaitClock::now() : WaitClock::time_point{};
  if (yields) {
    ::sched_yield();
  } else {
    relax_processor();
  }
  const bool was_slow = is_timed && WaitClock::now() - start > kLongestLoneYield;
  lock();
  if (!is_timed) return;
  is_cpu_contended_ = was_slow;
  if (policy_.on_yield) policy_.on_yield(was_slow);
}

void WaitLoop::tell_other_waiters() {
  if (has_sleeper_ && messenger_.take_wish_for_polling()) alarm_.ring();
  if (movements_told_ == messenger_.movements()) return;
  movements_told_ = messenger_.movements();
  // The thread that sleeps in poll() must check its condition again. It then wakes the others.
  if (has_sleeper_) alarm_.ring();
}

void WaitLoop::unlock_threaded() {
  tell_other_waiters();
  mutex_.unlock();
}

void WaitLoop::follow_sleeper(std::chrono::milliseconds timeout) {
  if (timeout.count() < 0) {
    followers_.wait(*this);
  } else {
    followers_.wait_for(*this, timeout);
  }
}

void WaitLoop::sleep(WaitCondition& condition, std::chrono::milliseconds timeout,
                     std::chrono::nanoseconds nap) {
  if (condition.is_met()) return;
  if (has_sleeper_) return follow_sleeper(timeout);

  for (Transport* transport : messenger_.transports()) transport->arm();
  // A sender on this host looks for sleepers with no fence after its store, since that would make
  // it wait for the line on every message. So it can miss a rank that arms within the microsecond
  // in which the store is under way. That rank looks once more, still armed, a millisecond later.
  if (sleeps_undisturbed(condition, kSecondLookAfter, nap))
    sleeps_undisturbed(condition, timeout, nap);
  for (Transport* transport : messenger_.transports()) transport->disarm();
}

bool WaitLoop::sleeps_undisturbed(WaitCondition& condition, std::chrono::milliseconds timeout,
                                  std::chrono::nanoseconds nap) {
  const std::uint64_t movements = messenger_.movements();
  messenger_.pass_and_note_mover(Drain::full);
  if (condition.is_met() || messenger_.movements() != movements) return false;

  std::array<pollfd, 1 + kMostTransports> sources{pollfd{alarm_.descriptor(), POLLIN, 0}};
  std::size_t source_count = 1;
  for (const Transport* transport : messenger_.transports()) {
    sources.at(source_count++) = {transport->descriptor(), POLLIN, 0};
  }
  messenger_.flush();
  movements_told_ = movements;
  has_sleeper_ = true;
  const bool naps = messenger_.take_wish_for_polling();
  const timespec nap_time{0, nap.count()};
  unlock();
  const int ready = naps ? ::ppoll(sources.data(), source_count, &nap_time, nullptr)
                         : ::poll(sources.data(), source_count, static_cast<int>(timeout.count()));
  lock();
  has_sleeper_ = false;
  if (threaded_) followers_.notify_all();
  if (sources[0].revents != 0) alarm_.silence();
  return ready == 0 && !naps && messenger_.movements() == movements;
}

}  // namespace ringrun::detail
