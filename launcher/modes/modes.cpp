#include "launcher/modes/modes.hpp"

namespace ringrun::detail {

// Collectives
ModeFunction run_bench, run_bench_worker, run_tune;

// Networks
ModeFunction run_tcpbench;

// RDMA

// Schedules
ModeFunction run_verify;

// The object store

// Launching

std::span<const Mode> mode_table() {
  static constexpr Mode kModes[] = {
      // Collectives
      {"bench", "Time collectives over a range of sizes, and check their results", run_bench},
      {"bench-worker", "", run_bench_worker},
      {"tune", "Find the quickest algorithms for these hosts, and write a table", run_tune},

      // Networks
      {"tcpbench", "Measure TCP and UDP between two hosts; either end can be iperf3", run_tcpbench},

      // RDMA

      // Schedules
      {"verify", "Prove a schedule in MSCCL XML right, or name the step at fault", run_verify},

      // The object store

      // Launching
      {"run", "Run a program whose name is that of a mode", run_launch},
  };
  return kModes;
}

}  // namespace ringrun::detail
