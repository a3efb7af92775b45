#include "launcher/modes/modes.hpp"

namespace ringrun::detail {

// Collectives
ModeFunction run_bench, run_bench_worker, run_tune;

// Networks
ModeFunction run_tcpbench, run_tcpbench_worker, run_doctor, run_doctor_worker;

// RDMA
ModeFunction run_rdmabench, run_rdmabench_worker;

// Schedules
ModeFunction run_synth, run_verify;

// The object store
ModeFunction run_store_serve, run_store_get, run_store_put, run_store_ls, run_store_bench,
    run_store_bench_worker;

// Launching
ModeFunction run_standing_daemon, run_daemon_keygen, run_job_daemon;

std::span<const Mode> mode_table() {
  static constexpr Mode kModes[] = {
      // Collectives
      {"bench", "Time collectives over a range of sizes, and check their results", run_bench},
      {"bench-worker", "", run_bench_worker},
      {"tune", "Find the quickest algorithms for these hosts, and write a table", run_tune},

      // Networks
      {"tcpbench", "Measure TCP and UDP between two hosts; either end can be iperf3", run_tcpbench},
      {"tcpbench worker", "", run_tcpbench_worker},
      {"doctor", "Check every host and every pair, and name what is wrong", run_doctor},
      {"doctor worker", "", run_doctor_worker},

      // RDMA
      {"rdmabench", "Measure RDMA writes, reads and sends between two hosts", run_rdmabench},
      {"rdmabench-worker", "", run_rdmabench_worker},

      // Schedules
      {"synth", "Make a schedule for a network", run_synth},
      {"verify", "Prove a schedule in MSCCL XML right, or name the step at fault", run_verify},

      // The object store
      {"store serve", "Serve a folder as S3, with an RDMA data path", run_store_serve},
      {"store get", "Read an object into a file", run_store_get},
      {"store put", "Write a file as an object", run_store_put},
      {"store ls", "List buckets or objects", run_store_ls},
      {"store bench", "Measure the HTTP and RDMA paths beside a POSIX read", run_store_bench},
      {"store bench-worker", "", run_store_bench_worker},

      // Launching
      {"daemon", "Start jobs on a host that has no sshd", run_standing_daemon},
      {"daemon keygen", "Make a key for standing daemons", run_daemon_keygen},
      {"daemon job", "", run_job_daemon},
      {"run", "Run a program whose name is that of a mode", run_launch},
  };
  return kModes;
}

}  // namespace ringrun::detail
