#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/log.hpp"
#include "launcher/job/dry_run.hpp"
#include "launcher/job/job.hpp"
#include "launcher/modes/common/failure.hpp"
#include "launcher/modes/modes.hpp"

namespace ringrun::detail {
namespace {

constexpr int kBadUsageStatus = 2;

// If a standard stream is closed, the next socket would take its number and receive its traffic.
void open_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

// Takes the name of the mode from the front of `words`. Of two that fit, the longer wins.
const Mode* take_mode(std::vector<std::string>& words) {
  const Mode* best = nullptr;
  std::size_t best_words = 0;
  for (const Mode& mode : mode_table()) {
    const std::vector<std::string_view> name = split(mode.name, ' ');
    if (name.size() > best_words && name.size() <= words.size() &&
        std::equal(name.begin(), name.end(), words.begin())) {
      best = &mode;
      best_words = name.size();
    }
  }
  words.erase(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(best_words));
  return best;
}

// `ringrun store` is half of a name, not a program to launch.
int run_launch_or_list_choices(CommandLine& command) {
  const std::vector<std::string>& words = command.arguments();
  std::string choices;
  for (const Mode& mode : mode_table()) {
    if (words.empty() || !mode.name.starts_with(words[0] + " ") || mode.summary.empty()) continue;
    choices += fmt::format("\n  ringrun {}: {}", mode.name, mode.summary);
  }
  if (choices.empty()) return run_launch(command);
  command.json_flag();
  if (words.back() != "--help" && words.back() != "-h") {
    throw Error(Fault::invalid_argument, fmt::format("`ringrun {}` needs a command", words[0]),
                "give one of these:" + choices);
  }
  std::puts(("Commands (each takes --help):" + choices).c_str());
  return 0;
}

int run_mode(ModeFunction* run, CommandLine& command) {
  const auto fail = [&command](const char* message, int exit_status) {
    if (command.json()) std::puts(failure_document(message, exit_status).c_str());
    return exit_status;
  };
  try {
    return run(command);
  } catch (const DryRun& plan) {
    std::puts((command.json() ? plan.json : plan.text).c_str());
    return 0;
  } catch (const Finished&) {
    return 0;
  } catch (const JobFailed& failure) {
    return fail(failure.what(), failure.exit_status());
  } catch (const Error& error) {
    log_error(error.what());
    return fail(error.what(), error.fault() == Fault::invalid_argument ? kBadUsageStatus : 1);
  } catch (const std::exception& error) {
    log_error(error.what());
    return fail(error.what(), 1);
  }
}

}  // namespace
}  // namespace ringrun::detail

int main(int argc, char** argv) {
  using namespace ringrun::detail;
  open_standard_streams();
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  const Mode* mode = take_mode(words);
  if (mode == nullptr) {
    CommandLine command("ringrun", "Run a program as the ranks of a job", std::move(words));
    return run_mode(run_launch_or_list_choices, command);
  }
  CommandLine command(fmt::format("ringrun {}", mode->name), std::string(mode->summary),
                      std::move(words));
  return run_mode(mode->run, command);
}
