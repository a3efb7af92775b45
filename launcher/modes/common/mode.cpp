#include "launcher/modes/common/mode.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "base/error.hpp"
#include "base/log.hpp"
#include "launcher/job/job.hpp"
#include "launcher/modes/common/failure.hpp"

namespace ringrun::detail {
namespace {

// The CMake option that left this program out of the build, or nothing.
std::string_view disabling_option(std::string_view program) {
  if (!RINGRUN_BUILD_SYNTH && program == "ringrun-synth") return "RINGRUN_BUILD_SYNTH";
  if (!RINGRUN_BUILD_STORE && program == "ringrun-store") return "RINGRUN_BUILD_STORE";
  return {};
}

[[noreturn]] void exec_side_program(const Mode& mode, CommandLine& command) {
  command.json_flag();
  if (const std::string_view option = disabling_option(mode.side_program); !option.empty()) {
    throw Error(Fault::invalid_argument, fmt::format("`ringrun {}` was not built", mode.name),
                fmt::format("build ringrun with -D{}=ON", option));
  }
  std::error_code error;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) throw_system_error("find this program", "mount /proc", error.value());
  const std::string path = self.parent_path() / "../libexec/ringrun" / mode.side_program;
  const std::string name(mode.name);

  std::vector<const char*> words{path.c_str(), name.c_str()};
  for (const std::string& word : command.arguments()) words.push_back(word.c_str());
  words.push_back(nullptr);
  ::execv(path.c_str(), const_cast<char* const*>(words.data()));
  const int error_number = errno;
  throw_system_error("start " + quote(path), "install the whole of ringrun, libexec too",
                     error_number);
}

}  // namespace

int exit_status_for(const std::exception& failure) {
  if (const auto* job = dynamic_cast<const JobFailed*>(&failure)) return job->exit_status();
  const auto* error = dynamic_cast<const Error*>(&failure);
  return error != nullptr && error->fault() == Fault::invalid_argument ? kBadUsageStatus : 1;
}

int run_mode(const Mode& mode, std::vector<std::string> arguments) {
  CommandLine command(mode.name.empty() ? "ringrun" : fmt::format("ringrun {}", mode.name),
                      std::string(mode.summary), std::move(arguments));
  try {
    if (mode.run == nullptr) exec_side_program(mode, command);
    return mode.run(command);
  } catch (const std::exception& failure) {
    // A job has printed its verdict already.
    if (dynamic_cast<const JobFailed*>(&failure) == nullptr) log_error(failure.what());
    const int status = exit_status_for(failure);
    if (command.json()) std::puts(failure_document(failure.what(), status).c_str());
    return status;
  }
}

int run_side_program(std::span<const Mode> modes, int argc, char** argv) {
  for (const Mode& mode : modes) {
    if (argc >= 2 && mode.name == argv[1]) return run_mode(mode, {argv + 2, argv + argc});
  }
  log_error("this program is a part of ringrun; see `ringrun --help`");
  return kBadUsageStatus;
}

}  // namespace ringrun::detail
