#include "launcher/modes/store/shared.hpp"

#include <fmt/format.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/process/signal_watch.hpp"

namespace ringrun::detail::store {
namespace {

volatile std::sig_atomic_t interrupting_signal = 0;

}  // namespace

void add_store_options(CommandLine& command, LaunchOptions& options) {
  for (const OptionSpec& spec : option_table()) {
    if (spec.name != "transport") continue;
    command.option("--transport", "auto|tcp|verbs",
                   "How data moves: tcp is HTTP alone, and verbs is RDMA or failure",
                   [&options, &spec](std::string_view value, std::string_view what) {
                     spec.apply(options.runtime, value, what);
                     options.variables[spec.variable()] = value;
                   });
  }
  add_launch_options(command, options);
}

int print_hosts(const CommandLine& command, const std::vector<std::string>& hosts) {
  if (command.json()) {
    print_json(nlohmann::json{{"dry_run", true}, {"hosts", hosts}});
  } else {
    for (const std::string& host : hosts)
      print_text(fmt::format("would run on {}\n", printable(host)));
  }
  return 0;
}

PathChoice path_choice_of(const Options& options) {
  if (options.transport == TransportKind::automatic) return PathChoice::automatic;
  return options.transport == TransportKind::verbs ? PathChoice::rdma : PathChoice::http;
}

ObjectName as_folder(ObjectName name) {
  if (!name.key.empty() && !name.key.ends_with('/')) name.key += '/';
  return name;
}

std::vector<ListEntry> objects_in_folder(Client& client, const ObjectName& folder) {
  std::vector<ListEntry> objects = client.objects_under(folder);
  if (objects.empty() && !folder.key.empty()) {
    throw Error(Fault::system, "there is no object in " + quote(folder.url()),
                "check the name with `ringrun store ls`, and for one object leave out -r");
  }
  return objects;
}

void StoreClientOptions::declare(CommandLine& command) {
  command.text("--endpoint,--endpoint-url", "URL",
               "The server; by default AWS_ENDPOINT_URL, or http://127.0.0.1:9000", endpoint);
  command.seconds("--timeout", "Give up on a server that is silent this long (60)",
                  timeout_seconds);
  add_store_options(command, launch);
  command.footer("The keys come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
}

ClientSettings StoreClientOptions::settings(std::optional<Credentials> credentials) const {
  if (timeout_seconds <= 0) throw Error(Fault::invalid_argument, "--timeout must be above 0");
  return {{endpoint.empty() ? endpoint_from_environment() : endpoint,
           credentials ? std::move(*credentials) : credentials_from_environment(),
           region_from_environment(), timeout_seconds},
          {path_choice_of(launch.runtime), launch.runtime.verbs}};
}

void defer_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (is_ignored(number)) continue;  // as under nohup
    struct sigaction action {};
    action.sa_handler = [](int caught) { interrupting_signal = caught; };
    action.sa_flags = SA_RESETHAND;
    ::sigaction(number, &action, nullptr);
  }
}

void stop_if_interrupted() {
  if (interrupting_signal != 0) throw std::runtime_error("interrupted");
}

void reraise_interruption() {
  if (interrupting_signal == 0) return;
  std::fflush(nullptr);
  std::raise(interrupting_signal);
}

}  // namespace ringrun::detail::store
