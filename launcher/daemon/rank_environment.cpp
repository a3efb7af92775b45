#include "launcher/daemon/rank_environment.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace ringrun::detail {
namespace {

// In these lists a name that ends with '_' is a prefix.
constexpr std::string_view kOuterJobVariables =
    "PMI_ PMIX_ OMPI_COMM_WORLD_ MV2_COMM_WORLD_ TORCHELASTIC_ MPIR_CVAR_CH3_INTERFACE_HOSTNAME "
    "SLURM_PROCID "
    "SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID";
constexpr std::string_view kHostVariables =
    "HOSTNAME SSH_ DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR XDG_SESSION_ "
    "DBUS_SESSION_BUS_ADDRESS KRB5CCNAME SLURMD_ SLURM_NODEID SLURM_CPUS_ON_NODE "
    "SLURM_GPUS_ON_NODE SLURM_TOPOLOGY_";
constexpr std::string_view kAccountVariables = "HOME USER LOGNAME SHELL MAIL";
constexpr std::string_view kSlurmNodeVariables =
    "CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES ZE_AFFINITY_MASK GPU_DEVICE_ORDINAL TMPDIR";
// A program that inherits no variables is still found, and runs with the job's runtime options.
constexpr std::string_view kAlwaysInherited = "PATH RINGRUN_";
// Without PMIx, Open MPI would run each copy as rank 0 of 1. Naming a component that does not
// exist makes its MPI_Init fail instead, and print that name.
constexpr const char* kOpenMpiLayer = "OMPI_MCA_pml";
constexpr std::string_view kNoOpenMpiLayer = "ringrun-cannot-start-Open-MPI--give-replace-mpi";
constexpr std::string_view kUnreplacedOpenMpi =
    "ringrun-cannot-replace-an-Open-MPI-that-is-static-or-has-no-LD_AUDIT";

void replace_variables(Environment& environment, std::string_view list, const Environment& source) {
  const std::vector<std::string_view> patterns = split(list, ' ');
  const auto is_listed = [&patterns](const auto& variable) {
    return std::ranges::any_of(patterns, [&variable](std::string_view pattern) {
      return pattern.ends_with('_') ? variable.first.starts_with(pattern)
                                    : variable.first == pattern;
    });
  };
  std::erase_if(environment, is_listed);
  for (const auto& variable : source) {
    if (is_listed(variable)) environment.insert(variable);
  }
}

Environment inherited_by(const Program& program, const Environment& launchers) {
  if (!program.inherited_names) return launchers;
  Environment environment;
  replace_variables(environment, kAlwaysInherited, launchers);
  for (const std::string& name : *program.inherited_names) {
    if (const auto found = launchers.find(name); found != launchers.end())
      environment.insert(*found);
  }
  return environment;
}

}  // namespace

Environment host_environment(const HostPlan& plan, const Environment& own, const Program& program) {
  Environment environment = inherited_by(program, plan.inherited);
  replace_variables(environment, kOuterJobVariables, {});
  replace_variables(environment, kHostVariables, own);
  if (plan.launcher_uid != ::getuid()) replace_variables(environment, kAccountVariables, own);
  if (plan.in_slurm_allocation) replace_variables(environment, kSlurmNodeVariables, own);
  if (const auto folder = environment.find("TMPDIR");
      folder != environment.end() && ::access(folder->second.c_str(), F_OK) != 0) {
    replace_variables(environment, "TMPDIR", own);
  }
  if (plan.size > 1) environment[kOpenMpiLayer] = kNoOpenMpiLayer;
  if (plan.replaces_mpi) environment[kOpenMpiLayer] = kUnreplacedOpenMpi;
  for (const auto& [name, value] : plan.overrides) environment[name] = value;
  for (const auto& [name, value] : program.variables) environment[name] = value;
  if (!program.search_path.empty()) {
    std::string& path = environment["PATH"];
    path = program.search_path + (path.empty() ? "" : ":") + path;
  }
  return environment;
}

void set_rendezvous(Environment& environment, const HostPlan& plan, const Program& program,
                    const std::string& address, int port) {
  const auto is_given = [&](const char* name) {
    return plan.overrides.contains(name) || program.variables.contains(name);
  };
  if (!is_given("MASTER_ADDR")) environment["MASTER_ADDR"] = address;
  if (!is_given("MASTER_PORT")) environment["MASTER_PORT"] = std::to_string(port);
}

void set_rank_identity(Environment& environment, const HostPlan& plan, int local_rank) {
  const auto set = [&environment](std::initializer_list<const char*> names, std::int64_t value) {
    for (const char* name : names) environment[name] = std::to_string(value);
  };
  set({"RINGRUN_RANK", "PMI_RANK", "RANK", "ROLE_RANK"}, plan.ranks.at(local_rank));
  set({"RINGRUN_SIZE", "PMI_SIZE", "WORLD_SIZE", "ROLE_WORLD_SIZE"}, plan.size);
  set({"RINGRUN_LOCAL_RANK", "MPI_LOCALRANKID", "LOCAL_RANK"}, local_rank);
  set({"RINGRUN_LOCAL_SIZE", "MPI_LOCALNRANKS", "LOCAL_WORLD_SIZE"}, std::ssize(plan.ranks));
  set({"GROUP_RANK"}, plan.host_number);
  set({"GROUP_WORLD_SIZE"}, plan.host_count);
  environment["ROLE_NAME"] = "default";
  const int rank = plan.ranks[local_rank];
  set({"RINGRUN_APPNUM"}, plan.programs.at(program_of_rank(plan.programs, rank)).number);

  // Scripts read these to pick a GPU or a file. But where the user has let each rank run Open MPI
  // as a job of its own, they would contradict its MPI_COMM_WORLD.
  if (plan.size > 1 && !plan.replaces_mpi && environment[kOpenMpiLayer] != kNoOpenMpiLayer) return;
  set({"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK"}, rank);
  set({"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"}, plan.size);
  set({"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MV2_COMM_WORLD_LOCAL_RANK"},
      local_rank);
  set({"OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"}, std::ssize(plan.ranks));
}

void set_locality(Environment& environment, const BindingPlan& binding, int local_rank) {
  environment.erase(Locality::kVariable);
  if (binding.cpus[local_rank].empty()) return;
  const Locality& locality = binding.localities[local_rank];
  environment[Locality::kVariable] = fmt::format("{},{}", locality.numa_node, locality.l3_cache);
}

}  // namespace ringrun::detail
