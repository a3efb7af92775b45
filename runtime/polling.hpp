// A thread that does nothing but test is waiting too. One that computes between its tests is not.
//
// A test only counts itself. Once in each round of the journal, one test compares the CPU time that
// its thread has used with what that many tests cost. If the rank has done nothing else, the
// journal gets a Wait for all that the thread's next tests ask about.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "collectives/journal.hpp"

namespace ringrun::detail {

class Runtime;

struct ThreadTests {
  std::uint64_t failed;  // a test of many requests counts as several
  std::uint32_t round;   // once it differs from the journal's, a test takes the slow path
  bool is_in_journal;
};
// With this model, an access from a shared library calls no function.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadTests thread_tests{};

void review_tests(Runtime& runtime, const std::function<Wait()>& describe, std::size_t requests);
void end_polling(Runtime& runtime);

template <typename Describe>
[[gnu::noinline, gnu::cold]] void review_tests_with(Runtime& runtime, Describe describe,
                                                    std::size_t requests) {
  review_tests(runtime, describe, requests);
}

// The last step of a test, under the engine's lock. It may make progress. `describe()` gives the
// Wait of a test that has failed.
template <typename Describe>
void note_test(Runtime& runtime, bool has_succeeded, Describe describe, std::size_t requests = 1) {
  constexpr std::size_t kRequestsPerTest = 8;
  if (has_succeeded) {
    if (thread_tests.is_in_journal) end_polling(runtime);
    return;
  }
  thread_tests.failed += 1 + requests / kRequestsPerTest;
  if (thread_tests.round != Journal::round()) review_tests_with(runtime, describe, requests);
}

}  // namespace ringrun::detail
