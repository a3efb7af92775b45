#include "launcher/modes/common/launch_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/names.hpp"
#include "launcher/job_line/mapping.hpp"
#include "launcher/modes/common/report/output.hpp"

namespace ringrun::detail {
namespace {

using Word = std::string_view;
using Words = std::vector<std::string>;

// Absolute, since ranks may run in another folder. Checked here, before any host is started.
std::string readable_absolute_path(Word path, Word what) {
  std::string absolute = path.empty() ? "" : std::filesystem::absolute(path).string();
  std::error_code ignored;
  errno = EISDIR;
  if (std::filesystem::is_directory(absolute, ignored) || ::access(absolute.c_str(), R_OK) != 0) {
    const std::string reason = std::system_category().message(errno);
    throw Error(Fault::invalid_argument,
                fmt::format("cannot read {} for {}: {}", quote(path), what, reason),
                "check the path");
  }
  return absolute;
}

void set_variable(LaunchOptions& options, const std::string& name, const std::string& value) {
  const auto [entry, is_new] = options.variables.try_emplace(name, value);
  if (is_new || entry->second == value) return;
  // The values stay out of the message, since they may be secrets.
  log_warning(quote(name) +
              " is given two values: a flag's replaces that of -x, and a later -x "
              "replaces an earlier one");
  entry->second = value;
}

void set_runtime_option(LaunchOptions& options, const OptionSpec& spec, Word value, Word what) {
  std::string text(value);
  if (spec.value_name == "FILE") {
    text.clear();
    for (const Word path : spec.may_repeat ? split(trim(value), '\n') : std::vector{value}) {
      text.append(text.empty() ? "" : "\n").append(readable_absolute_path(path, what));
    }
  }
  spec.apply(options.runtime, text, what);
  set_variable(options, spec.variable(), text);
  set_verbose(options.runtime.verbose);
}

void export_variable(LaunchOptions& options, Word assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string name(assignment.substr(0, equals));
  if (name.empty()) {
    throw Error(Fault::invalid_argument, "-x cannot be " + quote(assignment),
                "give NAME or NAME=VALUE");
  }
  const char* inherited = std::getenv(name.c_str());
  if (equals == Word::npos && inherited == nullptr) {
    log_warning(fmt::format("-x {} names no variable of this environment", quote(name)));
    return;
  }
  const Word value = equals == Word::npos ? inherited : assignment.substr(equals + 1);
  for (const OptionSpec& spec : option_table()) {
    if (spec.variable() != name || value.empty()) continue;
    return set_runtime_option(options, spec, value, name);
  }
  set_variable(options, name, std::string(value));
}

// Declares a flag under those of its names that the mode has left free. `declare` is a member of
// CommandLine, and says what a repeat of the flag means.
template <typename Take, typename Declare = decltype(&CommandLine::option)>
void add_flag(CommandLine& command, Word names, Word value_name, Word help, Take take,
              Declare declare = &CommandLine::option) {
  std::vector<Word> free_names = split(names, ',');
  std::erase_if(free_names, [&](Word name) { return command.declared(std::string(name)); });
  if (free_names.empty()) return;
  (command.*declare)(fmt::to_string(fmt::join(free_names, ",")), std::string(value_name),
                     std::string(help), std::move(take));
}

void add_runtime_option(CommandLine& command, LaunchOptions& to, const OptionSpec& spec) {
  const std::string name = "--" + std::string(spec.name);
  const auto take = [&to, &spec](Word value, Word what) {
    set_runtime_option(to, spec, value, what);
  };
  if (!spec.may_repeat) return add_flag(command, name, spec.value_name, spec.help, take);
  const auto take_all = [take](const Words& values, Word what) {
    take(fmt::to_string(fmt::join(values, "\n")), what);
  };
  add_flag(command, name, spec.value_name, spec.help, take_all, &CommandLine::repeatable);
}

// No host has been asked yet, so each is taken to have as many parts as the launcher's.
void count_ranks_by_domains(LaunchOptions& to) {
  BindingPolicy& binding = to.binding;
  if (binding.ranks_per_domain == 0 || to.ranks_per_host) return;
  binding.expected_domains = count_parts(binding.domain);
  to.ranks_per_host = static_cast<int>(std::min<std::int64_t>(
      std::int64_t{binding.ranks_per_domain} * binding.expected_domains, kMostRanks));
}

// The flags take effect in the order of their declaration, and each may override what the earlier
// ones imply.
void add_mapping_options(CommandLine& command, LaunchOptions& to) {
  add_flag(command, "--oversubscribe", "", "Allow more ranks than slots with no notice",
           [&to](Word value, Word) {
             if (value == "1") to.oversubscription = Oversubscription::allowed;
           });
  add_flag(command, "--nooversubscribe", "", "Refuse more ranks than slots",
           [&to](Word value, Word) {
             if (value == "1") to.oversubscription = Oversubscription::refused;
           });
  add_flag(command, "--nolocal", "", "Place no rank on this host",
           [&to](Word value, Word) { to.skips_this_host = value == "1"; });
  add_flag(command, "--use-hwthread-cpus", "", "Count hardware threads in --cores-per-rank",
           [&to](Word value, Word) { to.counts_hardware_threads = value == "1"; });
  const auto settle_unit = [&to] {
    if (to.counts_hardware_threads && to.binding.cores_per_rank > 0)
      to.binding.unit = Binding::hwthread;
  };
  add_flag(
      command, "--map-by", "POLICY",
      "slot (default) fills each host in turn, and host deals ranks round; also as in Open MPI",
      [&to, settle_unit](Word value, Word what) {
        apply_map_by(to, value, what);
        count_ranks_by_domains(to);
        settle_unit();
      });
  add_flag(command, "--rank-by", "slot|host", "Number the placed ranks in this order",
           [&to](Word value, Word what) { apply_rank_by(to, value, what); });
  add_flag(command, "--cores-per-rank", "N", "Bind each rank to this many cores",
           [&to, settle_unit](Word value, Word what) {
             set_cores_per_rank(to.binding, value, what);
             settle_unit();
           });
  add_flag(
      command, "--bind", "PART",
      "Bind each rank to a hwthread, core, l3cache, numa node or socket; default none",
      [&to](Word value, Word what) {
        const Binding unit = to.binding.unit = parse_binding(value, what);
        if (to.binding.cores_per_rank == 0 || unit == Binding::core || unit == Binding::hwthread)
          return;
        log_notice(fmt::format("{} {} replaces the binding to {} cores for each rank", what, value,
                               to.binding.cores_per_rank));
      });
  add_flag(
      command, "--cpu-set", "CORES", "Use only these cores of each host, such as 0-3,8",
      [&to](Word value, Word what) { to.binding.allowed_cores = parse_core_ranges(value, what); });
  add_flag(command, "--report-bindings", "", "Print each rank's CPUs as it starts",
           [&to](Word value, Word) { to.binding.is_reported = value == "1"; });
}

void add_placement_options(CommandLine& command, LaunchOptions& to) {
  command.group("Hosts and ranks");
  add_flag(command, "-n,--np", "N", "The number of ranks; by default one for each slot",
           [&to](Word value, Word) { to.ranks = parse_integer(value, "-np", 1, kMostRanks); });
  add_flag(command, "--machinefile,--hostfile", "FILE",
           "JSON, Open MPI or MPICH hostfile; by default the allocation, or this host",
           [&to](Word value, Word) { to.hostfile = value; });
  add_flag(
      command, "--hosts", "A:N,B:N",
      "Hosts and their slots, in place of a hostfile; may be repeated",
      [&to](Word value, Word) { to.host_list = value; }, &CommandLine::list);
  add_flag(command, "--ppn,--ranks-per-host", "N", "Give every host this many slots",
           [&to](Word value, Word what) {
             to.ranks_per_host = parse_integer(value, what, 1, kMostRanks);
           });
  add_mapping_options(command, to);
  add_flag(command, "--key-file", "FILE", "The key of the standing daemons",
           [&to](Word value, Word) { to.key_file = value; });
  add_flag(command, "--ssh-program", "PATH", "The ssh client to run",
           [&to](Word value, Word) { to.ssh_program = value; });
  add_flag(
      command, "--ssh-option", "KEY=VALUE", "An option for ssh's -o; may be repeated",
      [&to](const Words& values, Word) { to.ssh_options = values; }, &CommandLine::repeatable);
  add_flag(command, "--start-timeout", "SECONDS",
           "How long a host may take to be ready; default 30",
           [&to](Word value, Word what) { to.start_timeout_seconds = parse_seconds(value, what); });
  add_flag(command, "--fan-out", "N",
           "How many daemons talk to the launcher, and to each other daemon; default 32",
           [&to](Word value, Word what) {
             to.fan_out = static_cast<int>(parse_integer(value, what, 0, kMostRanks));
           });
  add_flag(command, "--dry-run", "", "Print where the ranks would run, and start nothing",
           [&to](Word value, Word) { to.dry_run = value == "1"; });
}

void add_process_options(CommandLine& command, LaunchOptions& to) {
  command.group("Processes");
  add_flag(
      command, "-x,--export", "NAME[=VALUE]", "Set a variable for every rank; may be repeated",
      [&to](const Words& values, Word) {
        for (const Word value : values) export_variable(to, value);
      },
      &CommandLine::repeatable);
  add_flag(command, "--wdir", "FOLDER", "The ranks' working folder; by default this one",
           [&to](Word value, Word) { to.directory = value; });
  add_flag(command, "--stdin", "RANK|none", "Who reads standard input; default rank 0",
           [&to](Word value, Word what) {
             to.stdin_rank.reset();
             if (lower_case(value) != "none")
               to.stdin_rank = parse_integer(value, what, 0, kMostRanks - 1);
           });
  add_flag(command, "--tag-output", "", "Start each line of output with its rank",
           [&to](Word value, Word) { to.tag_output = value == "1"; });
  add_flag(command, "--merge-stderr", "", "Send the ranks' standard error to standard output",
           [&to](Word value, Word) { to.merge_stderr = value == "1"; });
  add_flag(command, "--timeout", "SECONDS", "End the job after this long, with status 124",
           [&to](Word value, Word what) { to.timeout_seconds = parse_seconds(value, what); });
  add_flag(command, "--buffer-output", "", "Let ranks hold lines back, which a crash then loses",
           [&to](Word value, Word) { to.buffer_output = value == "1"; });
  add_flag(command, "--grace", "SECONDS",
           "Time from SIGTERM to SIGKILL when a job ends; default 30",
           [&to](Word value, Word what) { to.grace_seconds = parse_seconds(value, what); });
}

}  // namespace

void add_launch_options(CommandLine& command, LaunchOptions& options) {
  add_placement_options(command, options);
  add_process_options(command, options);
  command.group("Runtime (each is also a variable, such as RINGRUN_STALL_TIMEOUT)");
  for (const OptionSpec& spec : option_table()) add_runtime_option(command, options, spec);
  command.group("Options");

  options.runtime = options_from_environment();
  set_verbose(options.runtime.verbose);
}

int print_dry_run(const CommandLine& command, const LaunchOptions& options, const Job& job) {
  print_text(describe_job(options, job, command.json()) + "\n");
  return 0;
}

Placement place_two_ends(const std::vector<Host>& hosts, std::string_view notice) {
  if (hosts.size() > 2) log_notice(notice);
  return {hosts, {0, hosts.size() == 1 ? 0 : 1}};
}

}  // namespace ringrun::detail
