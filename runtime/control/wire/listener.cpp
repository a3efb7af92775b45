#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <system_error>

#include "base/log.hpp"
#include "base/net/socket.hpp"
#include "runtime/control/wire/connect.hpp"
#include "runtime/control/wire/handshake.hpp"

namespace ringrun::detail::control {

struct Listener::State {
  static constexpr std::size_t kMostPending = 256;
  static constexpr std::chrono::seconds kHandshakeTimeout{30};
  static constexpr std::chrono::seconds kTimeoutWhenFull{2};

  // A connection that has not proved the key yet.
  struct PendingConnection {
    Handshake handshake;
    Timer deadline;
    Clock::time_point arrival = Clock::now();

    PendingConnection(asio::io_context& io, Descriptor socket, const ListenSettings& listening)
        : handshake(std::make_unique<SocketStream>(io, std::move(socket)), listening),
          deadline(io) {}
  };

  ListenSettings settings;
  OnConnection on_connection;
  Watch socket;
  Timer backoff;
  std::uint16_t port;
  std::list<PendingConnection> pending;  // oldest first
  bool warned = false;

  State(asio::io_context& io, const ListenSettings& given, OnConnection callback)
      : settings(given),
        on_connection(std::move(callback)),
        socket(io, listen_tcp(given.address, given.ports)),
        backoff(io),
        port(Address::local_end(socket.descriptor()).port()) {}

  void await_connections() {
    socket.when_readable([this] { accept_some(); });
  }

  // A few at a time, so that accepted connections are read before newer ones can evict them.
  void accept_some() {
    constexpr int kAcceptsPerTurn = 16;
    for (int accepts = 0; accepts < kAcceptsPerTurn; ++accepts) {
      if (pending.size() >= kMostPending && !evict_one()) return back_off();
      Descriptor accepted = try_accept(socket.descriptor());
      if (accepted) {
        admit(std::move(accepted));
      } else if (errno == EAGAIN) {
        break;
      } else if (errno != ECONNABORTED && errno != EINTR) {
        const int error = errno;
        if (evict_one()) break;
        if (pending.empty() && !std::exchange(warned, true)) {
          log_warning(fmt::format(
              "cannot accept a connection: {}{}", std::system_category().message(error),
              error == EMFILE ? "; raise the hard limit, which `ulimit -Hn` shows" : ""));
        }
        return back_off();
      }
    }
    await_connections();
  }

  void back_off() {
    backoff.after(std::chrono::milliseconds(20), [this] { await_connections(); });
  }

  // Evicts the oldest that has sent no preamble or is overdue. An evicted dialler tries again.
  bool evict_one() {
    const auto overdue = Clock::now() - kTimeoutWhenFull;
    const auto found =
        std::find_if(pending.begin(), pending.end(), [&](const PendingConnection& entry) {
          return !entry.handshake.has_preamble() || entry.arrival < overdue;
        });
    if (found == pending.end()) return false;
    pending.erase(found);
    return true;
  }

  void admit(Descriptor accepted) {
    try {
      pending.emplace_back(socket.io(), std::move(accepted), settings);
    } catch (const std::exception&) {
      return;  // the peer has closed it already
    }
    const auto entry = std::prev(pending.end());
    entry->deadline.after(kHandshakeTimeout, [this, entry] {
      // One that has named this job may be stopped, or cut off with its proof under way.
      if (settings.key.job == 0 || !entry->handshake.has_preamble()) pending.erase(entry);
    });
    await(entry);
  }

  void await(std::list<PendingConnection>::iterator entry) {
    entry->handshake.stream().watch().when_readable([this, entry] { serve(entry); });
  }

  void serve(std::list<PendingConnection>::iterator entry) {
    try {
      if (!entry->handshake.advance()) return await(entry);
    } catch (const std::exception& error) {
      log_verbose(fmt::format("dropped a connection from {}: {}",
                              entry->handshake.stream().remote().host_and_port(), error.what()));
      pending.erase(entry);
      return;
    }
    Connection connection = entry->handshake.finish();
    pending.erase(entry);
    const OnConnection callback = on_connection;  // it may destroy the listener
    callback(std::move(connection));
  }
};

Listener::Listener(asio::io_context& io, const ListenSettings& settings, OnConnection on_connection)
    : state_(std::make_shared<State>(io, settings, std::move(on_connection))) {
  state_->await_connections();
}

Listener::~Listener() = default;

std::uint16_t Listener::port() const noexcept { return state_->port; }

}  // namespace ringrun::detail::control
