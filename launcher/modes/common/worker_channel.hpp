// How workers report to the mode that started them. A message is one line of a worker's standard
// output, which the launcher relays: a prefix, and then [kind, body] in JSON.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "launcher/job/job.hpp"

namespace ringrun::detail {

struct WorkerMessage {
  int rank;
  std::string kind;
  nlohmann::ordered_json body;
};

// In a worker.
void send_to_mode(std::string_view kind, const nlohmann::ordered_json& body);
// For a worker whose runtime did not start. It cannot know whether the job's verdict gives the
// cause, so the launcher prints it only if the verdict does not. Returns the worker's exit status.
int report_start_failure(std::string_view cause);

// In the mode: run_job() for a job of workers. `on_message` is called as Job::on_line is.
JobResult run_workers(const LaunchOptions& options, Job job,
                      const std::function<void(const WorkerMessage&)>& on_message);

}  // namespace ringrun::detail
