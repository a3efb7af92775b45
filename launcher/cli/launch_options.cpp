#include "launcher/cli/launch_options.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "launcher/cli/command_line.hpp"
#include "runtime/log.hpp"
#include "transport/base/error.hpp"

namespace ringrun::detail {
namespace {

using Word = std::string_view;

// Ranks may run in another folder, and a wrong path should not cost a start on every host.
std::string readable_absolute_path(Word path, Word what) {
  std::string absolute = path.empty() ? "" : std::filesystem::absolute(path).string();
  std::error_code ignored;
  errno = EISDIR;
  if (std::filesystem::is_directory(absolute, ignored) || ::access(absolute.c_str(), R_OK) != 0) {
    const std::string reason = std::system_category().message(errno);
    throw Error(Fault::invalid_argument,
                "cannot read " + quote(path) + " for " + std::string(what) + ": " + reason,
                "check the path");
  }
  return absolute;
}

void set_runtime_option(LaunchOptions& options, const OptionSpec& spec, Word value, Word what) {
  const std::string text(spec.value_name == "FILE" ? readable_absolute_path(value, what)
                                                   : std::string(value));
  spec.apply(options.runtime, text, what);
  options.variables[spec.variable()] = text;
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
    log_warning("-x " + quote(name) + " names no variable of this environment");
    return;
  }
  const Word value = equals == Word::npos ? inherited : assignment.substr(equals + 1);
  options.variables[name] = value;
  for (const OptionSpec& spec : option_table()) {
    if (spec.variable() == name && !value.empty()) set_runtime_option(options, spec, value, name);
  }
}

// The position of `value` in "a|b|c".
int choose_word(Word value, Word what, Word choices) {
  const std::vector<Word> words = split(choices, '|');
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (words[index] == value) return static_cast<int>(index);
  }
  throw Error(Fault::invalid_argument, std::string(what) + " cannot be " + quote(value),
              "give " + std::string(choices));
}

// Declares a flag under those of its names that the mode has left free.
void offer(CommandLine& command, Word names, Word value_name, Word help, CommandLine::Take take) {
  std::string free_names;
  for (const Word name : split(names, ',')) {
    if (!command.declared(std::string(name))) free_names += "," + std::string(name);
  }
  if (free_names.empty()) return;
  command.option(free_names.substr(1), std::string(value_name), std::string(help), std::move(take));
}

void add_placement_options(CommandLine& command, LaunchOptions& to) {
  command.group("Hosts and ranks");
  offer(command, "-n,--np", "N", "The number of ranks; by default one for each slot",
        [&to](Word value, Word) { to.ranks = parse_integer(value, "-np", 1, kMostRanks); });
  offer(command, "--machinefile,--hostfile", "FILE",
        "JSON, Open MPI or MPICH hostfile; by default the Slurm allocation, or this host",
        [&to](Word value, Word) { to.hostfile = value; });
  offer(command, "--hosts", "A:N,B:N", "Hosts and their slots, in place of a hostfile",
        [&to](Word value, Word) { to.host_list = value; });
  offer(command, "--ppn,--ranks-per-host", "N", "Give every host this many slots",
        [&to](Word value, Word what) {
          to.ranks_per_host = parse_integer(value, what, 1, kMostRanks);
        });
  offer(command, "--map-by", "slot|host", "Fill each host in turn (default), or deal ranks round",
        [&to](Word value, Word what) {
          to.spread =
              static_cast<Spread>(choose_word(value == "node" ? "host" : value, what, "slot|host"));
        });
  offer(command, "--bind", "none|core|numa", "Bind each rank to a core or NUMA node; default none",
        [&to](Word value, Word what) {
          to.binding = static_cast<Binding>(choose_word(value, what, "none|core|numa"));
        });
  offer(command, "--key-file", "FILE", "The key of the standing daemons",
        [&to](Word value, Word) { to.key_file = value; });
  offer(command, "--ssh-program", "PATH", "The ssh client to run",
        [&to](Word value, Word) { to.ssh_program = value; });
  offer(command, "--ssh-option", "KEY=VALUE", "An option for ssh's -o; may be repeated",
        [&to](Word value, Word) { to.ssh_options.emplace_back(value); });
  offer(command, "--start-timeout", "SECONDS", "How long a host may take to be ready; default 30",
        [&to](Word value, Word what) { to.start_timeout_seconds = parse_seconds(value, what); });
  offer(command, "--dry-run", "", "Print where the ranks would run, and start nothing",
        [&to](Word value, Word) { to.dry_run = value == "1"; });
}

void add_process_options(CommandLine& command, LaunchOptions& to) {
  command.group("Processes");
  offer(command, "-x,--export", "NAME[=VALUE]", "Set a variable for every rank; may be repeated",
        [&to](Word value, Word) { export_variable(to, value); });
  offer(command, "--wdir", "FOLDER", "The ranks' working folder; by default this one",
        [&to](Word value, Word) { to.directory = value; });
  offer(command, "--stdin", "RANK|none", "Who reads standard input; default rank 0",
        [&to](Word value, Word what) {
          to.stdin_rank.reset();
          if (value != "none") to.stdin_rank = parse_integer(value, what, 0, kMostRanks - 1);
        });
  offer(command, "--tag-output", "", "Start each line of output with its rank",
        [&to](Word value, Word) { to.tag_output = value == "1"; });
  offer(command, "--grace", "SECONDS", "Time from SIGTERM to SIGKILL when a job ends; default 0.5",
        [&to](Word value, Word what) { to.grace_seconds = parse_seconds(value, what); });
}

}  // namespace

void add_launch_options(CommandLine& command, LaunchOptions& options) {
  add_placement_options(command, options);
  add_process_options(command, options);
  command.group("Runtime (each is also a variable, such as RINGRUN_STALL_TIMEOUT)");
  for (const OptionSpec& spec : option_table()) {
    offer(command, "--" + std::string(spec.name), spec.value_name, spec.help,
          [&options, &spec](Word value, Word what) {
            set_runtime_option(options, spec, value, what);
          });
  }
  command.group("Options");

  options.runtime = options_from_environment();
  set_verbose(options.runtime.verbose);
}

}  // namespace ringrun::detail
