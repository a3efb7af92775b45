#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "base/net/address.hpp"
#include "base/text.hpp"
#include "launcher/daemon/job_daemon.hpp"
#include "launcher/daemon/key_file.hpp"
#include "launcher/daemon/standing_daemon.hpp"
#include "launcher/job/job.hpp"
#include "launcher/modes/common/mode.hpp"
#include "runtime/worlds/own_launcher.hpp"

namespace ringrun::detail {
namespace {

void serve_at(std::string_view listen, const control::JobKey& key) {
  const HostPort place = split_host_port(listen);
  const auto port = parse_integer(place.port, "the port of --listen", 0, UINT16_MAX);
  const std::string name = place.host.value_or("");
  serve_launchers(name.empty() || name == "*" ? "" : resolve_host(name).front(), port, key);
}

}  // namespace

int run_standing_daemon(CommandLine& command) {
  std::string listen;
  std::string key_file;
  command.text("--listen", "ADDRESS:PORT", "Where to listen; \":7070\" is every address", listen);
  command.text("--key-file", "FILE", "The key, which only this user may be able to read", key_file);
  command.footer(
      "Whoever holds the key can run any command as this user.\n"
      "Make a key with `ringrun daemon keygen FILE`, and give launchers the same --key-file.");
  if (!command.parse()) return 0;
  if (key_file.empty()) {
    throw Error(Fault::invalid_argument, "a standing daemon needs --key-file",
                "make a key with `ringrun daemon keygen FILE`");
  }
  const control::JobKey key = read_key_file(key_file);
  if (listen.empty()) {
    throw Error(Fault::invalid_argument, "a standing daemon needs --listen",
                "give ADDRESS:PORT, such as :7070 for every address");
  }
  serve_at(listen, key);
  return 0;
}

int run_daemon_keygen(CommandLine& command) {
  std::string path;
  command.positional("FILE", "The key file to create", path);
  if (!command.parse()) return 0;
  make_key_file(path);
  std::printf("Wrote %s. Copy it to each host, and keep it private.\n", path.c_str());
  return 0;
}

int run_job_daemon(CommandLine&) { return serve_one_job(); }

int run_spawner(CommandLine&) {
  LaunchOptions options{.runtime = options_from_environment()};
  // A task of srun shares the allocation with the others, so its children stay on its host.
  if (std::getenv("SLURM_STEP_ID") != nullptr) options.host_list = "localhost";
  return run_job_for_parent(options, find_hosts(options), Descriptor(kSpawnerTicketDescriptor))
      .exit_status;
}

}  // namespace ringrun::detail
