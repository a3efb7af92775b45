// MPI_INFO_ENV: how this process was started.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/core/groups.hpp"
#include "bindings/mpi/environment/api.hpp"
#include "bindings/mpi/environment/lifetime.hpp"

namespace ringrun::detail::mpi {

Hints describe_environment(int argc, char** argv) {
  std::vector<std::string> words;
  if (argc > 0 && argv != nullptr) {
    words.assign(argv, argv + argc);
  } else {
    std::ifstream command_line("/proc/self/cmdline");
    for (std::string word; std::getline(command_line, word, '\0');) words.push_back(word);
  }
  Hints hints;
  const auto describe = [&hints](std::string_view key, std::string_view value) {
    if (!value.empty() && value.size() < MPI_MAX_INFO_VAL) hints.set(key, value);
  };
  if (!words.empty()) {
    describe("command", words.front());
    describe("argv", fmt::to_string(fmt::join(words.begin() + 1, words.end(), " ")));
  }
  const char* size = std::getenv("RINGRUN_SIZE");
  describe("maxprocs", environment.runtime != nullptr
                           ? std::to_string(ringrun_size(ringrun_world(environment.runtime)))
                       : size != nullptr ? size
                                         : "");
  if (utsname system{}; ::uname(&system) == 0) {
    describe("host", system.nodename);
    describe("arch", system.machine);
  }
  std::error_code removed;
  describe("wdir", std::filesystem::current_path(removed).native());
  describe("mpi_initial_errhandler", "mpi_errors_are_fatal");
  describe(kMemoryKindsKey, "mpi,system");
  return hints;
}

void api::Info_create_env(int argc, char** argv, MPI_Info& info) {
  publish_info(environment.runtime != nullptr && argv == nullptr ? environment_hints()
                                                                 : describe_environment(argc, argv),
               info);
}

}  // namespace ringrun::detail::mpi
