#include <cstdio>

#include "base/error.hpp"
#include "launcher/daemon/job_daemon.hpp"
#include "launcher/daemon/key_file.hpp"
#include "launcher/daemon/standing_daemon.hpp"
#include "launcher/modes/modes.hpp"

namespace ringrun::detail {
namespace {

control::Endpoint parse_daemon_endpoint(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const auto port = static_cast<std::uint16_t>(
      parse_integer(text.substr(colon + 1), "the port of --listen", 0, UINT16_MAX));
  std::string_view name = text.substr(0, colon == std::string_view::npos ? 0 : colon);
  if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
  if (name.empty() || name == "*") return {"", port};
  return {control::resolve_host(std::string(name)).front(), port};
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
  command.parse();
  if (key_file.empty()) {
    throw Error(Fault::invalid_argument, "a standing daemon needs --key-file",
                "make a key with `ringrun daemon keygen FILE`");
  }
  const control::JobKey key = read_key_file(key_file);
  if (listen.empty()) {
    throw Error(Fault::invalid_argument, "a standing daemon needs --listen",
                "give ADDRESS:PORT, such as :7070 for every address");
  }
  serve_launchers(parse_daemon_endpoint(listen), key);
  return 0;
}

int run_daemon_keygen(CommandLine& command) {
  std::string path;
  command.positional("FILE", "The key file to create", path);
  command.parse();
  make_key_file(path);
  std::printf("Wrote %s. Copy it to each host, and keep it private.\n", path.c_str());
  return 0;
}

int run_job_daemon(CommandLine&) { return serve_one_job(); }

}  // namespace ringrun::detail
