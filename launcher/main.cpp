#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "launcher/modes/modes.hpp"

namespace ringrun::detail {
namespace {

constexpr std::string_view kLaunchSummary = "Run a program as the ranks of a job";

// With any suffix, as in mpiexec.hydra and mpirun.ringrun.
bool is_mpi_name(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("mpiexec") || name.starts_with("mpirun");
}

// If a standard stream is closed, the next socket would take its number and receive its traffic.
void open_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

// Removes the name of a mode from the front of `words`. The longest match counts.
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

}  // namespace
}  // namespace ringrun::detail

int main(int argc, char** argv) {
  using namespace ringrun::detail;
  open_standard_streams();
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (argc > 0 && is_mpi_name(argv[0])) {
    return run_mode({"", kLaunchSummary, run_mpiexec}, std::move(words));
  }
  const Mode* mode = take_mode(words);
  constexpr Mode kDefault{"", kLaunchSummary, run_launch_or_list_choices};
  return run_mode(mode != nullptr ? *mode : kDefault, std::move(words));
}
