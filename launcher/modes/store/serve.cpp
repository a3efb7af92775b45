#include <fmt/format.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/descriptor_limit.hpp"
#include "base/log.hpp"
#include "base/net/socket.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/store/shared.hpp"
#include "objectstore/server/http_server.hpp"

namespace ringrun::detail::store {
namespace {

// Before any thread starts, so that only sigtimedwait() sees them.
sigset_t block_ending_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGINT);
  ::sigaddset(&signals, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // `ulimit -f` then fails one write, not the server
  return signals;
}

struct HttpListener {
  Descriptor socket;
  std::string host;  // as --listen gave it
};

// `place` is HOST:PORT or [IPV6]:PORT. A bare port means loopback, and port 0 a free one of
// `ports`.
HttpListener listen_on(const std::string& place, PortRange ports) {
  const HostPort parts = split_host_port(place);
  const std::string host = parts.host.value_or("127.0.0.1");
  if (host.empty() || host.find('/') != std::string::npos || parts.port.empty() ||
      parts.port.find_first_not_of("0123456789") != std::string::npos) {
    throw Error(Fault::invalid_argument, "--listen cannot be " + quote(place),
                "give ADDRESS:PORT, such as 127.0.0.1:9000, or 0.0.0.0:9000 for every interface");
  }
  const auto asked =
      static_cast<std::uint16_t>(parse_integer(parts.port, "the port of --listen", 0, UINT16_MAX));
  const Resolution found = try_resolve(host);
  if (found.addresses.empty()) {
    throw Error(Fault::invalid_argument, found.failure,
                "give --listen one of this host's addresses");
  }

  std::string action = "listen on " + quote(place);
  std::string_view remedy = "choose another address or port with --listen";
  if (asked != 0) {
    ports = {asked, asked};
  } else if (ports.first != 0) {
    action += fmt::format(" within ports {}-{}", ports.first, ports.last);
    remedy = "widen --port-range, or choose another address with --listen";
  }
  for (std::uint16_t port = ports.first;; ++port) {
    const Address address = found.addresses[0].with_port(port);
    Descriptor socket = try_open_socket(address.family(), SOCK_STREAM);
    if (!socket) throw_system_error(action);
    if (bind_and_listen(socket.get(), address)) return {std::move(socket), host};
    if (port >= ports.last || (errno != EADDRINUSE && errno != EACCES)) {
      throw_system_error(action, remedy);
    }
  }
}

void add_domains(std::string_view names, std::vector<std::string>& domains) {
  for (const std::string_view name : split(names, ',')) {
    if (!is_host_name(name)) {
      throw Error(Fault::invalid_argument, "--domain cannot be " + quote(name),
                  "give a host's name with no port, such as s3.example.org");
    }
    domains.emplace_back(name);
  }
}

void announce(const CommandLine& command, const std::string& folder, const std::string& url,
              const Service& service) {
  const std::string& read_only_reason = service.storage().read_only_reason();
  const std::string device = service.rdma().device_name();
  if (!read_only_reason.empty()) log_notice("the store is read-only: " + read_only_reason);
  if (device.empty()) log_notice("all data goes over HTTP: " + service.rdma().unavailable_reason());
  if (!command.json()) {
    return print_text(fmt::format("serving {} at {}{}\n", printable(folder), url,
                                  device.empty() ? "" : ", with RDMA on " + device));
  }
  print_json(
      nlohmann::json{{"endpoint", url},
                     {"directory", folder},
                     {"read_only", !read_only_reason.empty()},
                     {"rdma_device", device.empty() ? nlohmann::json() : nlohmann::json(device)}});
}

}  // namespace

int run_serve(CommandLine& command) {
  ServiceSettings settings;
  HttpSettings http;
  LaunchOptions launch;
  std::string place = "127.0.0.1:9000";
  bool no_md5 = false;
  command.json_flag();
  command.positional("DIR", "The folder whose subfolders are the buckets", settings.folder);
  command.text("--listen", "ADDRESS:PORT",
               fmt::format("By default {}; port 0 is a free one, within --port-range", place),
               place);
  command.option(
      "--domain", "NAME", "A name of this server; BUCKET.NAME then names a bucket",
      [&settings](std::string_view names, auto) { add_domains(names, settings.domains); });
  command.flag("--read-only", "Refuse every change", settings.read_only);
  command.flag("--no-md5", "Give new objects ETags that are not MD5s, for faster writes", no_md5);
  command.integer("--max-connections", "The most HTTP connections at once (512)",
                  http.most_connections, 1, 100'000);
  command.integer("--max-sessions", "The most RDMA sessions at once (1024)",
                  settings.rdma.most_sessions, 1, 100'000);
  add_store_options(command, launch);
  command.footer("The keys come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
  if (!command.parse()) return 0;
  if (launch.dry_run) return print_hosts(command);

  const Options& options = launch.runtime;
  if (command.given("--port-range") && !command.given("--listen")) place = "127.0.0.1:0";
  settings.credentials = credentials_from_environment();
  settings.md5_etags = !no_md5;
  settings.rdma.enabled = path_choice_of(options) != PathChoice::http;
  settings.rdma.verbs = options.verbs;
  http.log = [](const std::string& line, bool is_fault) {
    (is_fault ? log_warning : log_verbose)(printable(line));
  };
  raise_descriptor_limit();  // a connection has a socket, a file and some folders open
  const sigset_t ending_signals = block_ending_signals();

  HttpListener listener = listen_on(place, options.port_range);
  const Address bound = Address::local_end(listener.socket.get());
  const std::string address = bound.host_without_zone();
  settings.domains.push_back(listener.host);
  Service service(settings, address);
  const bool needs_rdma =
      path_choice_of(options) == PathChoice::rdma || !options.verbs.device.empty();
  if (needs_rdma && settings.rdma.enabled && !service.rdma().unavailable_reason().empty()) {
    throw Error(Fault::unsupported, service.rdma().unavailable_reason(),
                "use --transport tcp for HTTP alone");
  }
  HttpServer server(service, std::move(listener.socket), http);
  announce(command, settings.folder, "http://" + join_host_port(address, bound.port()), service);
  const timespec tick{1, 0};
  while (::sigtimedwait(&ending_signals, nullptr, &tick) < 0) server.tidy();
  return 0;
}

}  // namespace ringrun::detail::store
