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
  static constexpr std::size_t kMostVisitors = 256;
  static constexpr std::chrono::seconds kPatience{30};
  static constexpr std::chrono::seconds kPatienceWhenCrowded{2};

  // A connection that has not proved the key yet.
  struct Visitor {
    Handshake handshake;
    Timer deadline;
    Clock::time_point arrival = Clock::now();

    Visitor(asio::io_context& io, Descriptor socket, const ListenSettings& listening)
        : handshake(std::make_unique<SocketStream>(io, std::move(socket)), listening),
          deadline(io) {}
  };

  ListenSettings settings;
  OnConnection on_connection;
  Watch socket;
  Timer pause;
  std::uint16_t port;
  std::list<Visitor> visitors;  // oldest first
  bool warned = false;

  State(asio::io_context& io, const ListenSettings& given, OnConnection callback)
      : settings(given),
        on_connection(std::move(callback)),
        socket(io, listen_tcp(given.address, given.ports)),
        pause(io),
        port(Address::local_end(socket.descriptor()).port()) {}

  void await_visitors() {
    socket.when_readable([this] { accept_some(); });
  }

  // A few at a time, so that those who were let in can speak before they are crowded out.
  void accept_some() {
    constexpr int kAcceptsPerTurn = 16;
    for (int accepts = 0; accepts < kAcceptsPerTurn; ++accepts) {
      if (visitors.size() >= kMostVisitors && !make_room()) return rest();
      Descriptor accepted = try_accept(socket.descriptor());
      if (accepted) {
        admit(std::move(accepted));
      } else if (errno == EAGAIN) {
        break;
      } else if (errno != ECONNABORTED && errno != EINTR) {
        const int error = errno;
        if (make_room()) break;
        if (visitors.empty() && !std::exchange(warned, true)) {
          log_warning(fmt::format(
              "cannot accept a connection: {}{}", std::system_category().message(error),
              error == EMFILE ? "; raise the hard limit, which `ulimit -Hn` shows" : ""));
        }
        return rest();
      }
    }
    await_visitors();
  }

  void rest() {
    pause.after(std::chrono::milliseconds(20), [this] { await_visitors(); });
  }

  // A dialler that is turned away before it has been greeted tries again.
  bool make_room() {
    const auto overdue = Clock::now() - kPatienceWhenCrowded;
    const auto found = std::find_if(visitors.begin(), visitors.end(), [&](const Visitor& visitor) {
      return !visitor.handshake.greeted() || visitor.arrival < overdue;
    });
    if (found == visitors.end()) return false;
    visitors.erase(found);
    return true;
  }

  void admit(Descriptor accepted) {
    try {
      visitors.emplace_back(socket.io(), std::move(accepted), settings);
    } catch (const std::exception&) {
      return;  // it has hung up already
    }
    const auto visitor = std::prev(visitors.end());
    visitor->deadline.after(kPatience, [this, visitor] { visitors.erase(visitor); });
    await(visitor);
  }

  void await(std::list<Visitor>::iterator visitor) {
    visitor->handshake.stream().watch().when_readable([this, visitor] { serve(visitor); });
  }

  void serve(std::list<Visitor>::iterator visitor) {
    try {
      if (!visitor->handshake.advance()) return await(visitor);
    } catch (const std::exception& error) {
      log_verbose(fmt::format("dropped a connection from {}: {}",
                              visitor->handshake.stream().remote().host_and_port(), error.what()));
      visitors.erase(visitor);
      return;
    }
    Connection connection = visitor->handshake.finish();
    visitors.erase(visitor);
    const OnConnection callback = on_connection;  // it may destroy the listener
    callback(std::move(connection));
  }
};

Listener::Listener(asio::io_context& io, const ListenSettings& settings, OnConnection on_connection)
    : state_(std::make_shared<State>(io, settings, std::move(on_connection))) {
  state_->await_visitors();
}

Listener::~Listener() = default;

std::uint16_t Listener::port() const noexcept { return state_->port; }

}  // namespace ringrun::detail::control
