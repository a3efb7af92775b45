// `scenario NAME [ARGUMENT]` runs one of these on every rank. A failed check throws.
#pragma once

#include <ringrun/ringrun.hpp>
#include <string>

#define EXPECT(condition) ::ringrun::scenarios::expect((condition), __FILE__, __LINE__, #condition)

namespace ringrun::scenarios {

inline void expect(bool holds, const char* file, int line, const std::string& condition) {
  if (holds) return;
  throw std::logic_error(std::string(file) + ":" + std::to_string(line) + ": " + condition);
}

using Scenario = void(const std::string& argument);

Scenario bad_arguments, truncation;
Scenario wrapper_calls, wrapper_owners, unwinding, catch_mismatch;
Scenario finalize_with_calls_queued, forked_child, free_with_calls_under_way, make_and_free,
    wildcard_order;
Scenario allocations_at_a_fork, a_million_allocations, slow_peer_after_an_error;
Scenario threads, progress_thread, calls_in_an_operator;
Scenario run_ahead_of_a_receive, run_ahead_by_turns;
Scenario long_averages;
Scenario special_values, reproducible, huge_count, own_memory;

}  // namespace ringrun::scenarios
