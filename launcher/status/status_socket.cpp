#include "launcher/status/status_socket.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <set>

#include "launcher/process/abstract_socket.hpp"
#include "runtime/bootstrap/job_key.hpp"

namespace ringrun::detail {
namespace {

std::string status_name_prefix() { return fmt::format("ringrun-status-{}-", ::geteuid()); }

}  // namespace

Descriptor listen_for_status() {
  // The random part keeps a stranger from taking the name first.
  return try_listen_abstract(
      fmt::format("{}{}-{:016x}", status_name_prefix(), ::getpid(), control::JobKey::random().job));
}

std::vector<StatusAddress> list_status_addresses() {
  std::ifstream table("/proc/net/unix");
  if (!table) throw_system_error("read /proc/net/unix", "check that /proc is mounted");
  const std::string prefix = " @" + status_name_prefix();
  // A listener's connections are listed under its name too.
  std::set<std::pair<pid_t, std::string>> names;
  for (std::string line; std::getline(table, line);) {
    const std::size_t at = line.find(prefix);
    if (at == std::string::npos) continue;
    pid_t pid = 0;
    std::from_chars(line.data() + at + prefix.size(), line.data() + line.size(), pid);
    if (pid > 0) names.emplace(pid, line.substr(at + 2));
  }
  std::vector<StatusAddress> addresses;
  addresses.reserve(names.size());
  for (const auto& [pid, name] : names) addresses.push_back({name, pid});
  return addresses;
}

}  // namespace ringrun::detail
