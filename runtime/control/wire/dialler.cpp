#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <optional>
#include <system_error>

#include "base/net/socket.hpp"
#include "runtime/control/wire/connect.hpp"
#include "runtime/control/wire/handshake.hpp"

namespace ringrun::detail::control {

struct Dialler::State {
  static constexpr std::chrono::milliseconds kAttemptDelay{100};  // between two candidates
  static constexpr int kMostTries = 4;

  struct Attempt {
    std::string host;
    int tries = 0;
    std::optional<Watch> connecting;
    std::optional<Handshake> handshake;
    std::string failure;
  };

  asio::io_context& io;
  DialSettings settings;
  OnConnection on_connection;
  OnFailure on_failure;
  Timer next_start, deadline;
  std::list<Attempt> attempts;

  State(asio::io_context& context, DialSettings given, OnConnection connected, OnFailure failed)
      : io(context),
        settings(std::move(given)),
        on_connection(std::move(connected)),
        on_failure(std::move(failed)),
        next_start(context),
        deadline(context) {
    schedule_next({});
    deadline.after(settings.timeout, [this] { give_up(); });
  }

  void schedule_next(Clock::duration delay) {
    next_start.after(delay, [this] { start_next(); });
  }

  void start_next() {
    if (attempts.size() < settings.addresses.size()) {
      const std::string& host = settings.addresses[attempts.size()];
      Attempt& attempt = attempts.emplace_back();
      attempt.host = host;
      schedule_next(kAttemptDelay);
      connect(attempt);
    } else if (std::none_of(attempts.begin(), attempts.end(),
                            [](const Attempt& attempt) { return attempt.failure.empty(); })) {
      give_up();
    }
  }

  void connect(Attempt& attempt) {
    ++attempt.tries;
    attempt.handshake.reset();
    const std::optional<Address> address = Address::parse(attempt.host, settings.port);
    if (!address) return drop(attempt, "it is not an IP address");
    try {
      Descriptor socket = open_socket(address->family(), SOCK_STREAM);
      if (const int error = start_connecting(socket.get(), *address)) {
        return drop(attempt, "cannot connect: " + std::system_category().message(error));
      }
      attempt.connecting.emplace(io, std::move(socket));
      attempt.connecting->when_writable([this, &attempt] { advance(attempt); });
    } catch (const std::exception& error) {
      drop(attempt, error.what());
    }
  }

  void begin_handshake(Attempt& attempt) {
    Descriptor socket = attempt.connecting->release();
    attempt.connecting.reset();
    if (const int error = connect_error(socket.get())) throw SocketClosed(error);
    attempt.handshake.emplace(std::make_unique<SocketStream>(io, std::move(socket)), settings);
  }

  void advance(Attempt& attempt) {
    try {
      if (attempt.connecting) begin_handshake(attempt);
      if (!attempt.handshake->advance()) {
        attempt.handshake->stream().watch().when_readable([this, &attempt] { advance(attempt); });
        return;
      }
    } catch (const SocketClosed& ended) {
      // A listener with too many handshakes under way drops the slow ones.
      const bool again = attempt.handshake && attempt.tries < kMostTries;
      return again ? connect(attempt) : drop(attempt, ended.what());
    } catch (const std::exception& error) {
      return drop(attempt, error.what());
    }
    Connection connection = attempt.handshake->finish();
    stop();
    std::exchange(on_connection, nullptr)(std::move(connection));
  }

  void drop(Attempt& attempt, std::string_view reason) {
    attempt.failure = reason;
    attempt.connecting.reset();
    attempt.handshake.reset();
    schedule_next({});
  }

  void give_up() {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(settings.timeout).count();
    const std::string silence = fmt::format("no answer in {} s", seconds);
    std::string text;
    for (const Attempt& attempt : attempts) {
      text += fmt::format("{}{}: ", text.empty() ? "" : "; ",
                          join_host_port(attempt.host, settings.port));
      if (attempt.handshake) text += "connected, but ";
      text += attempt.failure.empty() ? silence : attempt.failure;
    }
    stop();
    std::exchange(on_failure, nullptr)(text.empty() ? "it has no address" : text);
  }

  void stop() {
    attempts.clear();
    next_start.cancel();
    deadline.cancel();
  }
};

Dialler::Dialler(asio::io_context& io, DialSettings settings, OnConnection on_connection,
                 OnFailure on_failure)
    : state_(std::make_shared<State>(io, std::move(settings), std::move(on_connection),
                                     std::move(on_failure))) {}

Dialler::~Dialler() = default;

}  // namespace ringrun::detail::control
