#pragma once

#include "launcher/modes/common/worker_channel.hpp"
#include "launcher/modes/doctor/findings.hpp"

namespace ringrun::detail::doctor {

// Collects an Examination by running doctor's workers as jobs. A host on which a worker fails is
// recorded as failed, and the others are examined without it.
class Examiner {
 public:
  // `seconds` is the length of each test of a rate.
  Examiner(const LaunchOptions& options, std::vector<Host> hosts, double seconds);

  // A worker on each host that has not failed. With no `pairs`, they measure all of them.
  Job make_job(const std::vector<Pair>& pairs = {}) const;
  // Measures all paths, finds the uplinks, and measures again the paths that look faulty.
  Examination examine(const Baseline* baseline);
  // Only what a topology needs: rates, round trips and uplinks.
  Examination map_network();

 private:
  void measure(const char* activity, const std::vector<Pair>& pairs = {});
  void load_uplinks();
  bool run(const char* activity, const Job& job);
  void record_facts(const std::vector<int>& host_of_rank, const WorkerMessage& message);
  void record_failure(const std::vector<int>& host_of_rank, const JobResult& result);

  const LaunchOptions& options_;
  double seconds_;
  bool skips_loss_ = false;
  std::vector<Host> hosts_;
  Examination examination_;
};

}  // namespace ringrun::detail::doctor
