#include "runtime/control/wire/host_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <nlohmann/json.hpp>

#include "runtime/control/wire/byte_order.hpp"
#include "runtime/control/wire/file_passing.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kKnockBytes = sizeof(std::uint32_t) + kSecretBytes;  // rank and password

// `call` is bind or connect.
Descriptor open_host_socket(const RankTicket& ticket, int flags,
                            int (*call)(int, const sockaddr*, socklen_t), std::string_view action,
                            std::string_view remedy) {
  Descriptor socket = Descriptor::checked(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | flags, 0),
                                          "open a Unix socket");
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t name_bytes =
      ticket.socket_name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + 1 + name_bytes) != 0)
    throw_system_error(action, remedy);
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
      socket_(io,
              open_host_socket(ticket, SOCK_NONBLOCK, ::bind, "open a socket for the ranks", "")) {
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

std::unique_ptr<Channel> connect_to_daemon(asio::io_context& io, const RankTicket& ticket,
                                           int rank) {
  constexpr std::string_view kAction = "reach the job's daemon on this host";
  const Descriptor socket = open_host_socket(
      ticket, 0, ::connect, kAction,
      "if the job still runs, a wrapper must leave the rank in the host's network namespace");
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    throw_system_error("make a socket pair", "raise `ulimit -n`");
  Descriptor own_end(ends[0]);
  const Descriptor daemons_end(ends[1]);
  std::string knock;
  append_number(knock, static_cast<std::uint32_t>(rank));
  knock += text_of(ticket.password);
  while (send_with_file(socket.get(), knock, daemons_end) < 0) {
    if (errno != EINTR) throw_system_error(kAction);
  }
  return rank_channel(io, std::move(own_end), rank);
}

}  // namespace ringrun::detail::control
