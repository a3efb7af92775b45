#include "launcher/modes/store/shared.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "runtime/log.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::array<std::string_view, 8> kSharedOptions{
    "verbose", "device",        "device-port",   "gid-index",
    "mtu",     "traffic-class", "service-level", "pkey-index"};

volatile std::sig_atomic_t interrupting_signal = 0;

}  // namespace

void add_path_options(CommandLine& command, Options& options) {
  options = options_from_environment();
  set_verbose(options.verbose);
  for (const OptionSpec& spec : option_table()) {
    const auto take = [&options, &spec](std::string_view value, std::string_view what) {
      spec.apply(options, value, what);
      set_verbose(options.verbose);
    };
    if (spec.name == "transport") {
      command.option("--transport", "auto|tcp|verbs",
                     "How data moves: tcp is HTTP alone, and verbs is RDMA or failure", take);
    } else if (std::count(kSharedOptions.begin(), kSharedOptions.end(), spec.name) > 0) {
      command.option("--" + std::string(spec.name), std::string(spec.value_name),
                     std::string(spec.help), take);
    }
  }
}

PathChoice path_choice_of(const Options& options) {
  if (options.transport == TransportKind::automatic) return PathChoice::automatic;
  return options.transport == TransportKind::verbs ? PathChoice::rdma : PathChoice::http;
}

void ClientOptions::declare(CommandLine& command) {
  command.text("--endpoint,--endpoint-url", "URL",
               "The server; by default AWS_ENDPOINT_URL, or http://127.0.0.1:9000", endpoint);
  command.seconds("--timeout", "Give up on a server that is silent this long (60)",
                  timeout_seconds);
  add_path_options(command, runtime);
  command.footer("The keys come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
}

ClientSettings ClientOptions::settings(std::optional<Credentials> credentials) const {
  if (timeout_seconds <= 0) throw Error(Fault::invalid_argument, "--timeout must be above 0");
  return {{endpoint.empty() ? endpoint_from_environment() : endpoint,
           credentials ? std::move(*credentials) : credentials_from_environment(),
           region_from_environment(), timeout_seconds},
          {path_choice_of(runtime), runtime.verbs}};
}

void defer_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // as under nohup
    action.sa_handler = [](int caught) { interrupting_signal = caught; };
    action.sa_flags = SA_RESETHAND;
    ::sigaction(number, &action, nullptr);
  }
}

void stop_if_interrupted() {
  if (interrupting_signal != 0) throw std::runtime_error("interrupted");
}

void honour_interruption() {
  if (interrupting_signal == 0) return;
  std::fflush(nullptr);
  std::raise(interrupting_signal);
}

}  // namespace ringrun::detail::store
