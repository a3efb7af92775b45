#include "launcher/status/status_socket.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <fstream>
#include <set>

#include "base/net/socket.hpp"
#include "runtime/bootstrap/job_key.hpp"

namespace ringrun::detail {
namespace {

std::string status_name_prefix() { return fmt::format("ringrun-status-{}-", ::geteuid()); }

// `call` is bind or connect.
Descriptor open_status_socket(const std::string& name,
                              int (*call)(int, const sockaddr*, socklen_t)) {
  Descriptor socket = try_open_socket(AF_UNIX, SOCK_STREAM);
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t bytes = offsetof(sockaddr_un, sun_path) + 1 +
                            name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  if (socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
                     static_cast<socklen_t>(bytes)) != 0) {
    const int reason = errno;
    socket.reset();
    errno = reason;
  }
  return socket;
}

}  // namespace

Descriptor listen_for_status() {
  // The random part keeps a stranger from taking the name first.
  Descriptor socket = open_status_socket(
      fmt::format("{}{}-{:016x}", status_name_prefix(), ::getpid(), control::JobKey::random().job),
      ::bind);
  if (socket && ::listen(socket.get(), SOMAXCONN) != 0) socket.reset();
  return socket;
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

Descriptor try_connect_for_status(const StatusAddress& address) {
  return open_status_socket(address.name, ::connect);
}

bool is_same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t bytes = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes) == 0 &&
         peer.uid == ::geteuid();
}

}  // namespace ringrun::detail
