#include "runtime/bootstrap/launch_info.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "base/net/interfaces.hpp"
#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

std::string variable_text(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Copies that cannot find each other would each run as rank 0 of 1, and give wrong results.
void refuse_separate_copies() {
  struct LauncherHint {
    const char* variable;
    const char* single_value;  // its value in a job of one
    const char* companion;     // another variable that must be set too
    const char* starter;
    const char* remedy;
  };
  constexpr const char* kOtherLaunchers =
      "start the job with ringrun, `srun --mpi=pmi2` or MPICH's mpiexec";
  constexpr std::array<LauncherHint, 6> kHints{{
      {"RINGRUN_SIZE", "1", nullptr, "ringrun, but RINGRUN_TICKET has not reached it",
       "let wrappers pass on all RINGRUN_ variables"},
      {"OMPI_COMM_WORLD_SIZE", "1", nullptr, "Open MPI's mpirun", kOtherLaunchers},
      {"WORLD_SIZE", "1", "RANK", "torchrun or the like",
       "join through ringrun_init_with_store or the PyTorch backend, or start the job with "
       "ringrun"},
      {"SLURM_STEP_NUM_TASKS", "1", nullptr, "srun without PMI", "give srun --mpi=pmi2"},
      {"PMI_SIZE", "1", nullptr, "a launcher that gave it no PMI_FD", kOtherLaunchers},
      {"PMIX_RANK", "0", nullptr, "a PMIx launcher", kOtherLaunchers},
  }};
  for (const LauncherHint& hint : kHints) {
    const std::string value = variable_text(hint.variable);
    if (value.empty() || value == hint.single_value) continue;
    if (hint.companion != nullptr && variable_text(hint.companion).empty()) continue;
    throw Error(Fault::invalid_argument,
                fmt::format("this process is one of several ({}={}) that cannot find each other: "
                            "it was started by {}",
                            hint.variable, value, hint.starter),
                fmt::format("{}; to run each copy alone, set RINGRUN_SIZE=1", hint.remedy));
  }
}

}  // namespace

std::string own_host_name() {
  const std::string node = variable_text("SLURMD_NODENAME");
  return node.empty() ? this_host_name() : node;
}

LaunchInfo find_launch_info(const StoreBootstrap* bootstrap) {
  LaunchInfo launch;
  if (bootstrap != nullptr) {
    if (bootstrap->store == nullptr || bootstrap->rank < 0 || bootstrap->rank >= bootstrap->size) {
      throw Error(Fault::invalid_argument,
                  fmt::format("cannot join as rank {} of {}", bootstrap->rank, bootstrap->size),
                  "give a store, and a rank from 0 to one less than the size");
    }
    return {.rank = bootstrap->rank, .size = bootstrap->size, .store = bootstrap->store};
  }
  launch.ticket = inherited_ticket();
  if (launch.ticket) {
    launch.size = static_cast<int>(
        parse_integer(variable_text("RINGRUN_SIZE"), "RINGRUN_SIZE", 1, INT32_MAX));
    launch.rank = static_cast<int>(
        parse_integer(variable_text("RINGRUN_RANK"), "RINGRUN_RANK", 0, launch.size - 1));
    if (const std::string world = variable_text(kWorldVariable); !world.empty())
      launch.world_number = static_cast<int>(parse_integer(world, kWorldVariable, 0, INT32_MAX));
    return launch;
  }
  if (variable_text("RINGRUN_SIZE") == "1") return launch;
  // ringrun's own PMI server is only for programs that use another MPI library.
  if (variable_text("RINGRUN_LOCAL_SIZE").empty() || variable_text("RINGRUN_SIZE").empty()) {
    launch.pmi = PmiClient::from_environment();
  }
  if (!launch.pmi) {
    refuse_separate_copies();
    return launch;
  }
  launch.rank = launch.pmi->rank();
  launch.size = launch.pmi->size();
  launch.store = launch.pmi.get();
  if (launch.alone()) launch.pmi->finalize();
  return launch;
}

}  // namespace ringrun::detail::control
