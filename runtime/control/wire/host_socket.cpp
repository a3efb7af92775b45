#include "runtime/control/wire/host_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.hpp"
#include "runtime/control/wire/byte_order.hpp"
#include "runtime/control/wire/file_passing.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kKnockBytes = sizeof(std::uint32_t) + kSecretBytes;  // rank and password

struct HostAddress {
  explicit HostAddress(const RankTicket& ticket)
      : bytes(offsetof(sockaddr_un, sun_path) + 1 +
              ticket.socket_name.copy(name.sun_path + 1, sizeof name.sun_path - 1)) {}

  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t bytes;
};

// `call` is bind or connect. If it fails, the result is empty and errno says why.
Descriptor open_host_socket(const RankTicket& ticket, int flags,
                            int (*call)(int, const sockaddr*, socklen_t)) {
  Descriptor socket = Descriptor::checked(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | flags, 0),
                                          "open a Unix socket");
  const HostAddress address(ticket);
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address.name), address.bytes) == 0)
    return socket;
  const int reason = errno;
  socket.reset();
  errno = reason;
  return socket;
}

Descriptor checked_host_socket(Descriptor socket) {
  if (!socket) throw_system_error("open a socket for the ranks");
  return socket;
}

// The number of a closed descriptor is soon given to another file, so the peer is checked too.
std::optional<int> inherited_daemon_socket(const RankTicket& ticket) {
  const char* value = std::getenv(kDaemonSocketVariable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  const auto socket = static_cast<int>(parse_integer(value, kDaemonSocketVariable, 0, INT32_MAX));
  const HostAddress daemon(ticket);
  sockaddr_un peer{};
  socklen_t peer_bytes = sizeof peer;
  if (::getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &peer_bytes) != 0 ||
      peer_bytes != daemon.bytes || std::memcmp(&peer, &daemon.name, peer_bytes) != 0)
    return std::nullopt;
  return socket;
}

std::unique_ptr<Channel> rank_channel(asio::io_context& io, Descriptor end, std::uint32_t rank) {
  return std::make_unique<Channel>(std::make_unique<SocketStream>(io, std::move(end)),
                                   Identity{Role::rank, rank});
}

}  // namespace

HostSocket::HostSocket(asio::io_context& io, const RankTicket& ticket, OnChannel on_channel)
    : ticket_(ticket),
      on_channel_(std::move(on_channel)),
      socket_(io, checked_host_socket(open_host_socket(ticket, SOCK_NONBLOCK, ::bind))),
      connected_(checked_host_socket(open_host_socket(ticket, 0, ::connect))) {
  socket_.when_readable([this] { receive(); });
}

void HostSocket::receive() {
  constexpr int kKnocksPerTurn = 64;  // strangers must not starve the daemon's other work
  for (int knocks = 0; knocks < kKnocksPerTurn; ++knocks) {
    std::array<char, kKnockBytes + 1> buffer{};
    Descriptor end;
    const ssize_t got = receive_with_file(socket_.descriptor(), buffer, end);
    if (got < 0) break;
    std::string_view knock(buffer.data(), got);
    if (knock.size() != kKnockBytes || !end) continue;
    const auto rank = take_number<std::uint32_t>(knock);
    if (!same_proof(ticket_.password, knock)) continue;
    std::unique_ptr<Channel> channel = rank_channel(socket_.io(), std::move(end), rank);
    channel->send({{"type", "countersign"}}, text_of(ticket_.countersign));
    on_channel_(std::move(channel));
  }
  socket_.when_readable([this] { receive(); });
}

bool shares_network_with_daemon(const RankTicket& ticket) {
  return static_cast<bool>(open_host_socket(ticket, 0, ::connect));
}

std::unique_ptr<Channel> connect_to_daemon(asio::io_context& io, const RankTicket& ticket,
                                           int rank) {
  constexpr std::string_view kAction = "reach the job's daemon on this host";
  // First, because in another namespace a stranger could hold the name and learn the password.
  const std::optional<int> inherited = inherited_daemon_socket(ticket);
  const Descriptor opened = inherited ? Descriptor() : open_host_socket(ticket, 0, ::connect);
  if (!inherited && !opened) {
    throw_system_error(kAction,
                       "if the job still runs, a wrapper that changes the network namespace must "
                       "leave inherited descriptors open");
  }
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    throw_system_error("make a socket pair", "raise `ulimit -n`");
  Descriptor own_end(ends[0]);
  const Descriptor daemons_end(ends[1]);
  std::string knock;
  append_number(knock, static_cast<std::uint32_t>(rank));
  knock += text_of(ticket.password);
  while (send_with_file(inherited.value_or(opened.get()), knock, daemons_end) < 0) {
    if (errno != EINTR) throw_system_error(kAction);
  }
  return rank_channel(io, std::move(own_end), rank);
}

}  // namespace ringrun::detail::control
