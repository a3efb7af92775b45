#include "launcher/modes/modes.hpp"

namespace ringrun::detail {

ModeFunction run_bench, run_tune, run_tcpbench, run_tcpbench_worker, run_rdmabench, run_verify,
    run_standing_daemon, run_daemon_keygen, run_job_daemon, run_spawner, run_status;
namespace doctor {
ModeFunction run_doctor, run_doctor_worker, run_doctor_load_worker;
}

std::span<const Mode> mode_table() {
  constexpr std::string_view kStore = "ringrun-store";
  static constexpr Mode kModes[] = {
      {"status", "Show your running jobs, and where their ranks are", run_status},
      {"bench", "Time collectives over a range of sizes, and check their results", run_bench},
      {"bench-worker", "", nullptr, "ringrun-bench"},
      {"tune", "Find the quickest algorithms for these hosts, and write a table", run_tune},
      {"tcpbench", "Measure TCP and UDP between two hosts; either end can be iperf3", run_tcpbench},
      {"tcpbench worker", "", run_tcpbench_worker},
      {"doctor", "Check every host and every pair, and name what is wrong", doctor::run_doctor},
      {"doctor worker", "", doctor::run_doctor_worker},
      {"doctor load-worker", "", doctor::run_doctor_load_worker},
      {"rdmabench", "Measure RDMA writes, reads and sends between two hosts", run_rdmabench},
      {"rdmabench-worker", "", nullptr, "ringrun-rdmabench"},
      {"synth", "Make a schedule for a network", nullptr, "ringrun-synth"},
      {"verify", "Prove a schedule in MSCCL XML right, or name the step at fault", run_verify},
      {"store serve", "Serve a folder as S3, with an RDMA data path", nullptr, kStore},
      {"store get", "Read an object into a file, or many into a folder", nullptr, kStore},
      {"store put", "Write a file as an object, or a folder as many", nullptr, kStore},
      {"store ls", "List buckets or objects", nullptr, kStore},
      {"store rm", "Delete an object, or a folder of them", nullptr, kStore},
      {"store bench", "Measure the HTTP and RDMA paths beside a POSIX read", nullptr, kStore},
      {"store bench-worker", "", nullptr, kStore},
      {"daemon", "Start jobs on a host that has no sshd", run_standing_daemon},
      {"daemon keygen", "Make a key for standing daemons", run_daemon_keygen},
      {"daemon job", "", run_job_daemon},
      {"daemon spawner", "", run_spawner},
      {"run", "Run a program whose name is that of a mode", run_launch},
  };
  return kModes;
}

}  // namespace ringrun::detail
