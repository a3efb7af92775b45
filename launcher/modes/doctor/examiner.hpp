#pragma once

#include "launcher/modes/common/worker_channel.hpp"
#include "launcher/modes/doctor/findings.hpp"

namespace ringrun::detail::doctor {

// Collects an Examination by running doctor's workers as jobs.
class Examiner {
 public:
  Examiner(const LaunchOptions& options, double seconds);

  // A worker on each host that has not failed. With no `pairs`, they measure all of them.
  Job make_job(const std::vector<Pair>& pairs = {}) const;
  // Measures all paths, and then again those that look faulty. A host on which the worker fails is
  // recorded as failed, and the others are examined without it.
  Examination examine(const Baseline* baseline);

 private:
  void measure(const char* activity, const std::vector<Pair>& pairs = {});
  void record_facts(const std::vector<int>& host_of_rank, const WorkerMessage& message);
  void record_failure(const std::vector<int>& host_of_rank, const JobResult& result);

  const LaunchOptions& options_;
  double seconds_;
  std::vector<Host> hosts_;
  Examination examination_;
};

}  // namespace ringrun::detail::doctor
