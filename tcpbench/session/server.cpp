#include "tcpbench/session/server.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tcpbench/protocol/datagram.hpp"

namespace ringrun::detail::tcpbench {
namespace {

constexpr std::size_t kMostSessions = 256;
constexpr std::size_t kMostPending = 512;

Address listening_address(const ServerOptions& options) {
  if (!options.bind_host.empty()) return resolve_in_family(options.bind_host, 0, options.family)[0];
  return options.family == AF_UNSPEC ? wildcard_address() : Address::any(options.family);
}

}  // namespace

Server::Server(ServerOptions options, const Observer& observer)
    : options_(std::move(options)), state_{observer} {
  // A port that the kernel picks for TCP may be taken for UDP.
  constexpr int kAttemptsAtAnyPort = 16;
  const Address address = listening_address(options_);
  const bool any_port = options_.first_port == 0;
  const int attempts = any_port ? kAttemptsAtAnyPort : options_.last_port - options_.first_port + 1;
  for (int attempt = 0; port_ == 0; ++attempt) {
    listen_on(address.with_port(any_port ? 0 : options_.first_port + attempt),
              attempt + 1 >= attempts);
  }
}

// Every UDP stream has a connected socket on the server's port, beside the one that listens.
Descriptor Server::open_shared(int family, int type, bool ipv6_only) const {
  Descriptor socket = open_socket(family, type);
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (family == AF_INET6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, ipv6_only);
  bind_to_device(socket.get(), options_.device);
  return socket;
}

// Sets port_ if the port is free for both TCP and UDP. If not, only the last attempt throws.
void Server::listen_on(const Address& address, bool is_last_attempt) {
  const auto open_bound = [&](Descriptor& socket, int type, const Address& local) {
    socket = open_shared(local.family(), type, options_.family == AF_INET6);
    if (!is_last_attempt) return ::bind(socket.get(), local.data(), local.size()) == 0;
    bind_socket(socket.get(), local);
    return true;
  };
  if (!open_bound(tcp_listener_, SOCK_STREAM, address)) return;
  if (::listen(tcp_listener_.get(), SOMAXCONN) != 0) {
    if (!is_last_attempt) return;
    throw_system_error("listen on " + address.text(), "choose another port with -p", EADDRINUSE);
  }
  const std::uint16_t port = Address::local_end(tcp_listener_.get()).port();
  if (open_bound(udp_listener_, SOCK_DGRAM, address.with_port(port))) port_ = port;
}

bool Server::run(const PollFlag& stop) {
  while (!stop.raised()) {
    std::vector<pollfd> watched{{stop.fd(), POLLIN},
                                {state_.session_changed.fd(), POLLIN},
                                {tcp_listener_.get(), POLLIN},
                                {udp_listener_.get(), POLLIN}};
    for (const Pending& pending : pending_) watched.push_back({pending.socket.get(), POLLIN});
    poll_until(watched, pending_.empty() ? kNever : pending_.front().deadline);

    state_.session_changed.clear();
    for (auto session = sessions_.begin(); session != sessions_.end();) {
      const bool ended = session->ended();
      if (ended && options_.one_test && session->began()) return !session->failed();
      session = ended ? sessions_.erase(session) : std::next(session);
    }
    if (watched[2].revents != 0) accept_connections();
    pending_.remove_if([this](Pending& pending) { return read_cookie(pending); });
    if (watched[3].revents != 0) read_datagrams(udp_listener_.get());
    for (; !hellos_.empty(); hellos_.pop_front()) open_udp_stream(hellos_.front());
    for (ServerSession& session : sessions_) {
      if (session.need() == ServerSession::Need::udp_turn &&
          udp_turn_holder(session.client_host()) == nullptr) {
        session.grant_udp_turn();
      }
    }
  }
  return true;
}

void Server::accept_connections() {
  constexpr double kShortagePauseSeconds = 0.05;
  for (std::size_t count = 0; count < kMostPending / 2; ++count) {
    Address source;
    Descriptor socket = try_accept(tcp_listener_.get(), &source);
    if (!socket) {
      if (errno == EMFILE || errno == ENFILE) poll_until({}, now_seconds() + kShortagePauseSeconds);
      return;
    }
    // The oldest is dropped, so that silent connections cannot lock clients out.
    if (pending_.size() == kMostPending) pending_.pop_front();
    pending_.push_back({std::move(socket), source, now_seconds() + kSetUpSeconds});
  }
}

// Returns true once the connection is accepted, rejected or closed.
bool Server::read_cookie(Pending& pending) {
  std::array<char, kCookieBytes> bytes{};
  const ssize_t got =
      ::recv(pending.socket.get(), bytes.data(), kCookieBytes - pending.cookie.size(), 0);
  if (got == 0 || (got < 0 && errno != EAGAIN)) return true;  // a check that the port is open
  if (got > 0) pending.cookie.append(bytes.data(), got);
  if (!may_be_cookie(pending.cookie)) {
    reject(pending, "does not speak iperf3's protocol: it sent " + quote(pending.cookie));
  } else if (pending.cookie.size() == kCookieBytes) {
    admit(pending);
  } else if (now_seconds() >= pending.deadline) {
    reject(pending, "connected but did not start a test");
  } else {
    return false;
  }
  return true;
}

void Server::admit(Pending& pending) {
  pending.cookie.pop_back();
  for (ServerSession& session : sessions_) {
    if (session.cookie() != pending.cookie) continue;
    if (session.need() == ServerSession::Need::tcp_stream) {
      return session.deliver(std::move(pending.socket));
    }
    return reject(pending, "opened a stream that its test does not need");
  }
  if (!pending.cookie.starts_with(options_.password)) {
    return reject(pending, "is not part of this job");
  }
  if (sessions_.size() >= (options_.one_test ? 1 : kMostSessions)) {
    return reject(pending, "was turned away, since the server takes no more tests at once");
  }
  try {
    sessions_.emplace_back(std::move(pending.socket), pending.cookie, ++tests_, state_);
  } catch (const std::exception& error) {
    reject(pending, fmt::format("could not be served: {}", error.what()));
  }
}

void Server::reject(const Pending& pending, const std::string& why) const {
  const TestState denied = TestState::access_denied;
  if (pending.socket) ::send(pending.socket.get(), &denied, sizeof denied, MSG_NOSIGNAL);
  if (options_.on_rejected) {
    options_.on_rejected(fmt::format("the client at {} {}", pending.address.text(), why));
  }
}

void Server::read_datagrams(int socket) {
  constexpr int kMostAtOnce = 256;
  const std::string& password = options_.password;
  for (int count = 0; count < kMostAtOnce; ++count) {
    std::array<char, kCookieBytes + kProbeLabelBytes> bytes{};
    sockaddr_in6 storage{};
    iovec piece{bytes.data(), bytes.size()};
    msghdr message{&storage, sizeof storage, &piece, 1};
    const ssize_t got = ::recvmsg(socket, &message, 0);
    if (got < 0) return;
    const std::string_view text(bytes.data(), got);
    if (text.size() == kUdpHello.size()) {
      hellos_.emplace_back(reinterpret_cast<const sockaddr*>(&storage));
    } else if (!password.empty() && text.starts_with(password)) {
      piece = {bytes.data() + password.size(), kProbeLabelBytes};
      ::sendmsg(socket, &message, 0);
    }
  }
}

ServerSession* Server::udp_turn_holder(const std::string& host) {
  for (ServerSession& session : sessions_) {
    if (session.need() == ServerSession::Need::udp_stream && session.client_host() == host) {
      return &session;
    }
  }
  return nullptr;
}

void Server::open_udp_stream(const Address& source) {
  ServerSession* session = udp_turn_holder(source.host());
  if (session == nullptr) return;
  try {
    Descriptor socket = open_shared(session->local().family(), SOCK_DGRAM, /*ipv6_only=*/true);
    bind_socket(socket.get(), session->local());
    if (start_connecting(socket.get(), source) != 0) return;
    // Until it was connected, it may have caught another client's hello.
    read_datagrams(socket.get());
    // A repeated hello must not become a second stream.
    const auto repeats = [&](const Address& other) { return other.text() == source.text(); };
    read_datagrams(udp_listener_.get());
    hellos_.erase(std::remove_if(std::next(hellos_.begin()), hellos_.end(), repeats),
                  hellos_.end());
    ::send(socket.get(), kUdpWelcome.data(), kUdpWelcome.size(), 0);
    session->deliver(std::move(socket));
  } catch (const Error& error) {
    if (options_.on_rejected) options_.on_rejected(error.what());
  }
}

}  // namespace ringrun::detail::tcpbench
