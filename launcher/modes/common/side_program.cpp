#include "launcher/modes/common/side_program.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "base/error.hpp"
#include "base/log.hpp"
#include "launcher/job/dry_run.hpp"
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

}  // namespace

void hand_over(std::string_view program, std::string_view mode, CommandLine& command) {
  command.json_flag();
  if (const std::string_view option = disabling_option(program); !option.empty()) {
    throw Error(Fault::invalid_argument, fmt::format("`ringrun {}` was not built", mode),
                fmt::format("build ringrun with -D{}=ON", option));
  }

  std::string self(PATH_MAX, '\0');
  const ssize_t bytes = ::readlink("/proc/self/exe", self.data(), self.size());
  if (bytes < 0) throw_system_error("find this program", "mount /proc");
  self.resize(self.rfind('/', bytes));
  std::string path = self + "/../libexec/ringrun/" + std::string(program);

  std::vector<std::string> words{path, std::string(mode)};
  words.insert(words.end(), command.arguments().begin(), command.arguments().end());
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t at = 0; at < words.size(); ++at) pointers[at] = words[at].data();
  ::execv(path.c_str(), pointers.data());
  const int error_number = errno;
  throw_system_error("start " + quote(path), "install the whole of ringrun, libexec too",
                     error_number);
}

int run_side_program(std::span<const Mode> modes, int argc, char** argv) {
  for (const Mode& mode : modes) {
    if (argc < 2 || mode.name != argv[1]) continue;
    CommandLine command(fmt::format("ringrun {}", mode.name), std::string(mode.summary),
                        {argv + 2, argv + argc});
    try {
      return mode.run(command);
    } catch (const DryRun& plan) {
      std::puts((command.json() ? plan.json : plan.text).c_str());
      return 0;
    } catch (const Finished&) {
      return 0;
    } catch (const JobFailed& failure) {
      const int status = failure.exit_status();
      if (command.json()) std::puts(failure_document(failure.what(), status).c_str());
      return status;
    } catch (const std::exception& failure) {
      const auto* error = dynamic_cast<const Error*>(&failure);
      const int status = error != nullptr && error->fault() == Fault::invalid_argument ? 2 : 1;
      log_error(failure.what());
      if (command.json()) std::puts(failure_document(failure.what(), status).c_str());
      return status;
    }
  }
  log_error("this program is a part of ringrun; see `ringrun --help`");
  return 2;
}

}  // namespace ringrun::detail
