#include "launcher/job_line/mpi_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

ProgramRequest& current_program(const FlagUse& use) { return use.line.programs.back(); }
bool is_first_program(const FlagUse& use) { return use.line.programs.size() == 1; }

void add_option(const FlagUse& use, std::string_view flag, std::string_view value) {
  use.line.options.emplace_back(flag);
  use.line.options.emplace_back(value);
}

const std::string& required_value(const FlagUse& use) {
  if (!use.values[0].empty()) return use.values[0];
  throw Error(Fault::invalid_argument, fmt::format("{} cannot be empty", use.flag),
              "give it a value, or leave it out");
}

// Open MPI and MPICH differ in which of two values they keep, so neither is guessed.
void set_once(const FlagUse& use, std::string& target) {
  if (!target.empty() && target != use.values[0]) {
    throw Error(
        Fault::invalid_argument,
        fmt::format("{} is given both {} and {}", use.flag, quote(target), quote(use.values[0])),
        "keep one");
  }
  target = required_value(use);
}

// The words of the table's meaning, and then the flag's values.
void respell(const FlagUse& use) {
  std::vector<std::string>& options = use.line.options;
  for (const std::string_view word : split(use.meaning, ' ')) options.emplace_back(word);
  options.insert(options.end(), use.values.begin(), use.values.end());
}

void accept(const FlagUse&) {}

void note_unused(const FlagUse& use) {
  std::string typed(use.flag);
  for (const std::string& value : use.values) typed.append(" ").append(value);
  use.line.unused.push_back(std::move(typed));
}

[[noreturn]] void refuse_flag(const FlagUse& use) {
  throw Error(Fault::invalid_argument, fmt::format("ringrun cannot do what {} asks", use.flag),
              use.meaning);
}

void set_ranks(const FlagUse& use) {
  if (is_first_program(use)) return respell(use);
  std::optional<int>& ranks = current_program(use).ranks;
  const auto count = static_cast<int>(parse_integer(use.values[0], use.flag, 1, kMostRanks));
  if (ranks.value_or(count) != count) {
    log_warning(fmt::format("{} is given again: {} replaces {}", use.flag, count, *ranks));
  }
  ranks = count;
}

void set_directory(const FlagUse& use) {
  if (!is_first_program(use)) return set_once(use, current_program(use).program.directory);
  use.line.first_directory = use.values[0];
  respell(use);
}

void set_hostfile(const FlagUse& use) {
  is_first_program(use) ? respell(use) : set_once(use, current_program(use).hostfile);
}

void add_program_hosts(const FlagUse& use) {
  std::string& list = current_program(use).host_list;
  list.append(list.empty() ? "" : ",").append(required_value(use));
}

std::string assignment_in(const FlagUse& use) {
  std::string assignment = fmt::to_string(fmt::join(use.values, "="));
  if (assignment.empty() || assignment.starts_with('=')) {
    throw Error(Fault::invalid_argument, fmt::format("{} names no variable", use.flag),
                "give a name and its value");
  }
  return assignment;
}

void set_job_variable(const FlagUse& use) { add_option(use, "--export", assignment_in(use)); }

void set_program_variable(const FlagUse& use) {
  const std::string assignment = assignment_in(use);
  const std::size_t equals = assignment.find('=');
  const std::string name = assignment.substr(0, equals);
  const char* value =
      equals == std::string::npos ? std::getenv(name.c_str()) : &assignment[equals + 1];
  if (value == nullptr) {
    return log_warning(
        fmt::format("{} {} names no variable of this environment", use.flag, quote(name)));
  }
  current_program(use).program.variables[name] = value;
}

void export_to_program(const FlagUse& use) {
  is_first_program(use) ? respell(use) : set_program_variable(use);
}

void add_inherited_names(const FlagUse& use, std::optional<std::vector<std::string>>& names) {
  if (!names) names.emplace();
  if (use.values.empty()) return;
  for (const std::string_view name : split(required_value(use), ',')) names->emplace_back(name);
}

void limit_job_variables(const FlagUse& use) { add_inherited_names(use, use.line.inherited_names); }

void limit_program_variables(const FlagUse& use) {
  add_inherited_names(use, current_program(use).program.inherited_names);
}

void inherit_all_variables(const FlagUse& use) {
  use.line.inheriting_all.push_back(use.line.programs.size() - 1);
}

void set_search_path(const FlagUse& use) {
  set_once(use, current_program(use).program.search_path);
}
void set_job_directory(const FlagUse& use) { set_once(use, use.line.directory); }
void set_app_file(const FlagUse& use) { set_once(use, use.line.app_file); }
void set_mca_parameter(const FlagUse& use) {
  use.line.mca_parameters[use.values[0]] = use.values[1];
}

void set_ranks_per_socket(const FlagUse& use) {
  add_option(use, "--map-by", fmt::format("ppr:{}:socket", use.values[0]));
}

// "core", with Open MPI's qualifiers ("core:overload-allowed") or MPICH's count ("core:4").
void add_binding(std::vector<std::string>& options, std::string_view value) {
  const std::string text = lower_case(value);
  const std::vector<std::string_view> parts = split(text, ':');
  options.insert(options.end(), {"--bind", std::string(parts[0] == "rr" ? "hwthread" : parts[0])});
  for (const std::string_view part : std::span(parts).subspan(1)) {
    for (const std::string_view qualifier : split(part, ',')) {
      if (qualifier.starts_with("overload") || qualifier == "if-supported") continue;
      if (qualifier == "report") {
        options.emplace_back("--report-bindings");
      } else if (parts[0] == "core" || parts[0] == "hwthread") {
        options.insert(options.end(), {"--cores-per-rank", std::string(qualifier)});
      } else {
        throw Error(Fault::invalid_argument, "--bind-to cannot be " + quote(value),
                    "give a part of the host alone, or choose the cores with --rankfile");
      }
    }
  }
}

void set_binding(const FlagUse& use) { add_binding(use.line.options, required_value(use)); }

void set_output_style(const FlagUse& use) {
  const std::string styles = lower_case(use.values[0]);
  for (const std::string_view style : split(styles, ',')) {
    if (style.starts_with("tag") || style == "rank") {
      use.line.options.emplace_back("--tag-output");
    } else if (style.starts_with("merge")) {
      use.line.options.emplace_back("--merge-stderr");
    } else {
      refuse_flag(use);
    }
  }
}

// The lines get ringrun's tag, whatever the pattern.
void set_prepend_pattern(const FlagUse& use) {
  use.line.options.emplace_back("--tag-output");
  if (trim(use.values[0]) != "[%r]") note_unused(use);
}

// ringrun picks among these by itself, for each host.
void set_launcher(const FlagUse& use) {
  if (use.values[0] != "ssh" && use.values[0] != "slurm") note_unused(use);
}

void set_fault_tolerance(const FlagUse& use) {
  const std::string kind = lower_case(use.values[0]);
  if (kind == "ulfm" || kind == "mpi" || kind == "yes" || kind == "true")
    return add_option(use, "--on-failure", "continue");
  if (kind != "no" && kind != "false") refuse_flag(use);
}

constexpr std::string_view kOutputRemedy = "use --log-dir, or --tag-output and a redirection";
constexpr int kNameAndValue = MpiFlag::kNameAndValue;

constexpr MpiFlag kMpiFlags[] = {
    // One program's.
    {"n np c", 1, set_ranks, "--np"},
    {"wdir wd", 1, set_directory, "--wdir"},
    {"hostfile machinefile f machine default-hostfile", 1, set_hostfile, "--hostfile"},
    {"host H", 1, add_program_hosts},
    {"x export", 1, export_to_program, "--export"},
    {"env", kNameAndValue, set_program_variable},
    {"envlist", 1, limit_program_variables},
    {"envnone", 0, limit_program_variables},
    {"envall", 0, inherit_all_variables},
    {"path", 1, set_search_path},
    // Hosts and placement.
    {"hostlist", 1, respell, "--hosts"},
    {"N npernode perhost grr", 1, respell, "--ppn"},
    {"pernode", 0, respell, "--ppn 1"},
    {"npersocket", 1, set_ranks_per_socket},
    {"bynode rr", 0, respell, "--map-by node"},
    {"byslot", 0, respell, "--map-by slot"},
    {"bycore", 0, respell, "--map-by core"},
    {"bysocket", 0, respell, "--map-by socket"},
    {"rf", 1, respell, "--rankfile"},
    {"no-oversubscribe", 0, respell, "--nooversubscribe"},
    {"skip-launch-node", 0, respell, "--nolocal"},
    {"launcher bootstrap", 1, set_launcher},
    {"launcher-exec bootstrap-exec", 1, respell, "--ssh-program"},
    {"app configfile", 1, set_app_file},
    // Binding.
    {"bind-to binding", 1, set_binding},
    {"bind-to-none", 0, respell, "--bind none"},
    {"bind-to-core", 0, respell, "--bind core"},
    {"bind-to-socket", 0, respell, "--bind socket"},
    {"cpus-per-proc cpus-per-rank", 1, respell, "--cores-per-rank"},
    {"cpu-list", 1, respell, "--cpu-set"},
    // Environment.
    {"genv", kNameAndValue, set_job_variable},
    {"genvlist", 1, limit_job_variables},
    {"genvnone", 0, limit_job_variables},
    {"gwdir", 1, set_job_directory},
    {"mca gmca omca prtemca pmixmca", 2, set_mca_parameter},
    // Input and output.
    {"l prepend-rank", 0, respell, "--tag-output"},
    {"prepend-pattern", 1, set_prepend_pattern},
    {"merge-stderr-to-stdout", 0, respell, "--merge-stderr"},
    {"output", 1, set_output_style, kOutputRemedy},
    {"s", 1, respell, "--stdin"},
    {"v display-map display-allocation print-rank-map", 0, respell, "--verbose"},
    {"V info", 0, respell, "--version"},
    {"do-not-launch", 0, respell, "--dry-run"},
    // Failures.
    {"disable-auto-cleanup enable-recovery", 0, respell, "--on-failure continue"},
    {"with-ft", 1, set_fault_tolerance, "give ulfm or no"},
    // What ringrun does anyway.
    {"allow-run-as-root genvall q quiet noprefix disable-x ordered-output get-stack-traces "
     "report-state-on-timeout",
     0, accept},
    // What changes neither the ranks nor their places.
    {"enable-x print-all-exitcodes timestamp-output cleanup", 0, note_unused},
    {"prefix iface rmk demux topolib membind localhost usize tune display", 1, note_unused},
    // What would change the job, and has no equal.
    {"output-filename outfile-pattern errfile-pattern outfile errfile", 1, refuse_flag,
     kOutputRemedy},
    {"continuous", 0, refuse_flag, "use --max-restarts, which starts all ranks again"},
    {"rankmap", 1, refuse_flag, "use --rankfile, or a hostfile with a line for each rank"},
};

// "self,tcp" leaves TCP as the only way between ranks, unless another layer replaces the BTLs.
bool selects_tcp(const std::map<std::string, std::string>& parameters) {
  const auto layer = parameters.find("pml");
  std::vector<std::string_view> components = split(parameters.at("btl"), ',');
  std::erase(components, "self");
  return components == std::vector<std::string_view>{"tcp"} &&
         (layer == parameters.end() || layer->second == "ob1");
}

}  // namespace

const MpiFlag* find_mpi_flag(std::string_view name) {
  for (const MpiFlag& flag : kMpiFlags) {
    if (std::ranges::count(split(flag.names, ' '), name) > 0) return &flag;
  }
  return nullptr;
}

void apply_mca_parameters(PartialLine& line) {
  std::vector<std::string> options;
  for (const auto& [name, value] : line.mca_parameters) {
    if (name == "btl" && selects_tcp(line.mca_parameters)) {
      options.insert(options.end(), {"--transport", "tcp"});
    } else if (name == "plm_rsh_agent" || name == "plm_ssh_agent" || name == "orte_rsh_agent") {
      options.insert(options.end(), {"--ssh-program", value});
    } else if (name == "rmaps_base_mapping_policy" || name == "rmaps_default_mapping_policy") {
      options.insert(options.end(), {"--map-by", value});
    } else if (name == "hwloc_base_binding_policy" || name == "hwloc_default_binding_policy") {
      add_binding(options, value);
    } else if (name == "rmaps_base_oversubscribe" && (value == "1" || value == "true")) {
      options.emplace_back("--oversubscribe");
    } else {
      line.unused.push_back(fmt::format("--mca {} {}", name, value));
    }
  }
  // First, so that a flag overrides a parameter.
  line.options.insert(line.options.begin(), options.begin(), options.end());
}

}  // namespace ringrun::detail
