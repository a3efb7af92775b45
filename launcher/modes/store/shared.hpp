// What the store's modes have in common.
#pragma once

#include "base/net/interfaces.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/start/launch_options.hpp"
#include "objectstore/client/client.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail::store {

ModeFunction run_serve, run_get, run_put, run_ls, run_rm, run_bench, run_bench_worker;

// The launch options, with the store's own meaning of --transport. Call it after the mode's flags.
void add_store_options(CommandLine& command, LaunchOptions& options);
// For --dry-run where there is no job. Returns the exit status.
int print_hosts(const CommandLine& command,
                const std::vector<std::string>& hosts = {this_host_name()});
PathChoice path_choice_of(const Options& options);

// The keys below "a/b", which are those that start with "a/b/" and not those of "a/b2".
ObjectName as_folder(ObjectName name);
// Throws if it has none, since the name is then most likely mistyped.
std::vector<ListEntry> objects_in_folder(Client& client, const ObjectName& folder);

struct StoreClientOptions {
  LaunchOptions launch;
  std::string endpoint;
  double timeout_seconds = ConnectionSettings().timeout_seconds;

  void declare(CommandLine& command);
  // The keys are those of the environment unless given.
  ClientSettings settings(std::optional<Credentials> credentials = {}) const;
};

// From now on SIGINT, SIGTERM and SIGHUP only make stop_if_interrupted() throw, so that unfinished
// files and uploads are removed on the way out. A second signal ends the process at once.
void defer_interruptions();
void stop_if_interrupted();
// If there was one, ends the process with that signal.
void reraise_interruption();

}  // namespace ringrun::detail::store
