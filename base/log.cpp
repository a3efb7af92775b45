#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>
#include <string>

namespace ringrun::detail {
namespace {

// Kept out of spdlog's registry, which belongs to the host program, and never destroyed, because
// the control thread may log while the process exits.
spdlog::logger& logger() {
  static spdlog::logger* const instance = [] {
    auto* made = new spdlog::logger("ringrun", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%n: %v");
    return made;
  }();
  return *instance;
}

void log_line(spdlog::level::level_enum level, std::string line, std::string_view message) {
  line += message;
  logger().log(level, spdlog::string_view_t(line));
}

}  // namespace

void set_verbose(bool verbose) {
  logger().set_level(verbose ? spdlog::level::debug : spdlog::level::info);
}

void log_verbose(std::string_view message) { log_line(spdlog::level::debug, "", message); }
void log_notice(std::string_view message) { log_line(spdlog::level::info, "notice: ", message); }
void log_warning(std::string_view message) { log_line(spdlog::level::warn, "warning: ", message); }
void log_error(std::string_view message) { log_line(spdlog::level::err, "error: ", message); }

}  // namespace ringrun::detail
