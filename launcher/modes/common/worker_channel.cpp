#include "launcher/modes/common/worker_channel.hpp"

#include "base/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "launcher/modes/common/report/output.hpp"

namespace ringrun::detail {
namespace {

// Tells messages from what a library in the worker may print.
constexpr std::string_view kMessagePrefix = "ringrun-worker ";
constexpr std::string_view kStartFailure = "start failure";

}  // namespace

void send_to_mode(std::string_view kind, const nlohmann::ordered_json& body) {
  const auto message = nlohmann::ordered_json::array({kind, body});
  print_text(std::string(kMessagePrefix) +
             message.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

int report_start_failure(std::string_view cause) {
  send_to_mode(kStartFailure, cause);
  return 1;
}

JobResult run_workers(const LaunchOptions& options, Job job,
                      const std::function<void(const WorkerMessage&)>& on_message) {
  std::string cause;
  job.on_line = [&](int rank, std::string_view line) {
    if (!line.starts_with(kMessagePrefix)) return log_warning("a worker printed " + quote(line));
    const auto parts =
        parse_json_message<nlohmann::ordered_json>(line.substr(kMessagePrefix.size()));
    if (!parts.is_array()) return;  // cut off by the worker's death, which the verdict reports
    const WorkerMessage message{rank, parts.at(0), parts.at(1)};
    if (message.kind != kStartFailure) return on_message(message);
    if (cause.empty()) message.body.get_to(cause);
  };
  JobResult result = run_job(options, job);
  if (result.verdict.find(cause) == std::string::npos) log_error(cause);
  return result;
}

}  // namespace ringrun::detail
