#include <cstdio>

#include "tests/runtime/scenarios/scenarios.hpp"

int main(int argc, char** argv) {
  using namespace ringrun::scenarios;
  const std::pair<std::string, Scenario*> table[] = {
      {"bad_arguments", bad_arguments},
      {"truncation", truncation},
      {"wrapper_calls", wrapper_calls},
      {"wrapper_owners", wrapper_owners},
      {"unwinding", unwinding},
      {"catch_mismatch", catch_mismatch},
      {"finalize_with_calls_queued", finalize_with_calls_queued},
      {"forked_child", forked_child},
      {"free_with_calls_under_way", free_with_calls_under_way},
      {"make_and_free", make_and_free},
      {"run_ahead_of_a_receive", run_ahead_of_a_receive},
      {"run_ahead_by_turns", run_ahead_by_turns},
      {"wildcard_order", wildcard_order},
      {"allocations_at_a_fork", allocations_at_a_fork},
      {"a_million_allocations", a_million_allocations},
      {"slow_peer_after_an_error", slow_peer_after_an_error},
      {"threads", threads},
      {"calls_in_an_operator", calls_in_an_operator},
      {"progress_thread", progress_thread},
      {"special_values", special_values},
      {"long_averages", long_averages},
      {"reproducible", reproducible},
      {"huge_count", huge_count},
      {"own_memory", own_memory}};
  for (const auto& [name, scenario] : table) {
    if (argc < 2 || name != argv[1]) continue;
    try {
      scenario(argc > 2 ? argv[2] : "");
      return 0;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s failed: %s\n", argv[1], error.what());
      return 1;
    }
  }
  std::fputs("usage: scenario NAME [ARGUMENT]\n", stderr);
  return 2;
}
