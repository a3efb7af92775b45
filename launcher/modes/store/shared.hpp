// What the store's modes have in common.
#pragma once

#include "launcher/modes/modes.hpp"
#include "objectstore/client/client.hpp"
#include "runtime/options.hpp"

namespace ringrun::detail::store {

ModeFunction run_serve, run_get, run_put, run_ls, run_bench;

// --transport, --verbose and the RDMA device's options, which start as their RINGRUN_* variables.
void add_path_options(CommandLine& command, Options& options);
PathChoice path_choice_of(const Options& options);

struct ClientOptions {
  Options runtime;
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
void honour_interruption();

}  // namespace ringrun::detail::store
