#include "runtime/polling.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>

#include "runtime/control/rank/python_frames.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail {
namespace {

// The CPU time that polling may take, beyond its passes of progress.
#ifdef __OPTIMIZE__
constexpr double kSecondsPerTest = 150e-9;
#else
constexpr double kSecondsPerTest = 2e-6;
#endif
constexpr double kSecondsPerPythonTest = 10e-6;
// Where ranks share CPUs, a thread that polls yields in each test. The timed passes may not.
constexpr double kSecondsPerYield = 3e-6;
constexpr double kSecondsPerEvent = 30e-6;  // a nap, a description, or a frame that came meanwhile
constexpr double kSecondsPerRound = 1e-3;
constexpr double kOtherThreadsSecondsPerRound = 10e-3;  // the library's own take less

// A thread at its latest review.
struct TestReview {
  const Runtime* runtime;
  std::uint32_t round;
  std::chrono::steady_clock::time_point time;
  double thread_seconds, process_seconds;
  std::uint64_t failed_tests, naps, movements, own_movements;
  std::uint64_t answers;         // count_answers(), if its Wait is in the journal
  std::uint64_t descriptions;    // since then
  std::int64_t requests_to_see;  // the next tests widen the Wait until they have shown this many
};
constinit thread_local TestReview last_review{};

double cpu_seconds(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

TestReview review_now(Runtime& runtime) {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return {.runtime = &runtime,
          .round = Journal::round(),
          .time = std::chrono::steady_clock::now(),
          .thread_seconds = cpu_seconds(CLOCK_THREAD_CPUTIME_ID),
          .process_seconds = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID),
          .failed_tests = thread_tests.failed,
          .naps = static_cast<std::uint64_t>(usage.ru_nvcsw),
          .movements = runtime.messenger().movements(),
          .own_movements = runtime.messenger().own_movements()};
}

// A pass costs a hundred times more with sockets, or with a yield to another rank, than without.
double time_a_pass(Runtime& runtime) {
  constexpr int kPasses = 16;  // too few for a thread that computes to start yielding
  const double start = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
  for (int pass = 0; pass < kPasses; ++pass) runtime.loop().step();
  return (cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - start) / kPasses;
}

bool has_only_polled(Runtime& runtime, const TestReview& before, const TestReview& now) {
  const double own_seconds = now.thread_seconds - before.thread_seconds;
  const double others_seconds = now.process_seconds - before.process_seconds - own_seconds;
  if (others_seconds > std::max(own_seconds / 4, kOtherThreadsSecondsPerRound)) return false;
  const auto tests = static_cast<double>(now.failed_tests - before.failed_tests);
  const auto events = static_cast<double>(now.naps - before.naps + now.movements -
                                          before.movements + before.descriptions);
  const double test_seconds = 2 * time_a_pass(runtime) +
                              (control::has_python() ? kSecondsPerPythonTest : kSecondsPerTest) +
                              (runtime.loop().spins() ? 0 : kSecondsPerYield);
  // One round on a busy host should not make a long wait start anew.
  const double slack = thread_tests.is_in_journal ? 2 : 1;
  return own_seconds <=
         slack * (tests * test_seconds + events * kSecondsPerEvent) + kSecondsPerRound;
}

// A loop may test one request after another, and any of them would let the thread go on.
void widen_polled_wait(Runtime& runtime, Wait wait, std::size_t requests) {
  ++last_review.descriptions;
  last_review.requests_to_see -= static_cast<std::int64_t>(requests + wait.peers.size() / 2);
  runtime.journal().widen_wait(std::move(wait), [&](const Wait& wider) {
    last_review.answers = count_answers(runtime.messenger(), wider);
  });
}

void record_polled_wait(Runtime& runtime, Wait wait, const TestReview& before) {
  constexpr std::int64_t kLeastRequestsSeen = 256;
  TestReview& now = last_review;
  const bool is_quiet = now.movements == before.movements;
  const auto update = [&](Wait& kept) {
    kept.polled_at = now.time;
    kept.naps = now.naps != before.naps;
    if (!is_quiet) kept.quiet_since = now.time;
    now.answers = count_answers(runtime.messenger(), kept);
  };
  bool goes_on = false;
  runtime.journal().amend_wait([&](Wait& kept) {
    if (!thread_tests.is_in_journal || !kept.polled_at) return;
    update(kept);
    goes_on = is_quiet || (now.answers == before.answers && kept.outsiders.empty());
  });
  if (!goes_on) {
    wait.since = is_quiet ? before.time : now.time;
    wait.takes_frames = true;
    runtime.journal().set_wait(std::move(wait));
    runtime.journal().amend_wait(update);
  }
  thread_tests.is_in_journal = true;
  // Enough for a loop over all requests, or a probe of every rank.
  now.requests_to_see =
      kLeastRequestsSeen + 2 * (std::ssize(runtime.requests().all()) + runtime.session().size());
}

}  // namespace

// A call cannot describe itself just after one of its parts has ended, which is an own movement.
void review_tests(Runtime& runtime, const std::function<Wait()>& describe, std::size_t requests) {
  constexpr std::chrono::milliseconds kShortestRound{200};
  const TestReview before = last_review;
  const bool may_be_polling =
      before.runtime == &runtime && before.own_movements == runtime.messenger().own_movements();
  if (!may_be_polling && thread_tests.is_in_journal) end_polling(runtime);

  if (before.round == Journal::round() ||
      std::chrono::steady_clock::now() - before.time < kShortestRound) {
    last_review.round = Journal::round();
    if (thread_tests.is_in_journal) widen_polled_wait(runtime, describe(), requests);
  } else {
    last_review = review_now(runtime);
    const bool follows_on = may_be_polling && last_review.time - before.time < Wait::kPollLifetime;
    Wait wait = follows_on ? describe() : Wait{};  // first, since timing a pass may end the call
    if (follows_on && has_only_polled(runtime, before, last_review)) {
      record_polled_wait(runtime, std::move(wait), before);
    } else if (thread_tests.is_in_journal) {
      end_polling(runtime);
    }
  }
  if (last_review.requests_to_see <= 0) thread_tests.round = last_review.round;
}

[[gnu::noinline]] void end_polling(Runtime& runtime) {
  thread_tests.is_in_journal = false;
  last_review.requests_to_see = 0;
  runtime.journal().set_wait(std::nullopt);
}

}  // namespace ringrun::detail
