#include <fmt/format.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <list>
#include <optional>
#include <system_error>

#include "base/net/socket.hpp"
#include "runtime/control/wire/connect.hpp"
#include "runtime/control/wire/handshake.hpp"
#include "runtime/control/wire/outages.hpp"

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
    bool is_refused = false;  // something answered there, and it was not the wanted listener
  };

  asio::io_context& io;
  DialSettings settings;
  OnConnection on_connection;
  OnFailure on_failure;
  Timer next_start, deadline;
  std::list<Attempt> attempts;
  std::chrono::seconds waited{0}, unanswered{0};  // of a patient dialler
  bool has_timed_out = false;

  State(asio::io_context& context, DialSettings given, OnConnection connected, OnFailure failed)
      : io(context),
        settings(std::move(given)),
        on_connection(std::move(connected)),
        on_failure(std::move(failed)),
        next_start(context),
        deadline(context) {
    schedule_next({});
    if (settings.is_patient) {
      try_again_soon();
    } else {
      deadline.after(settings.timeout, [this] { time_out(); });
    }
  }

  void try_again_soon() {
    deadline.after(std::chrono::seconds(1), [this] { try_again(); });
  }

  // On new sockets, since the kernel's own tries grow rare. This counts its turns and not the time
  // that has passed, since this process may have been stopped.
  void try_again() {
    const auto is_answered = [](Attempt& attempt) {
      return attempt.handshake &&
             silence_of_other_host(attempt.handshake->stream().watch().descriptor()) <
                 kOutOfReachTime;
    };
    ++waited;
    if (std::ranges::any_of(attempts, is_answered) ||
        (settings.is_host_heard && settings.is_host_heard())) {
      unanswered = {};
    } else if (++unanswered >= settings.timeout) {
      return time_out();
    }
    for (Attempt& attempt : attempts) {
      // The kernel sends a second SYN by itself.
      if (attempt.connecting ? waited.count() % 2 == 0 : !is_answered(attempt)) connect(attempt);
    }
    try_again_soon();
  }

  bool is_hopeless() const {
    const bool trusts_refusals = !settings.doubts_refusals || !settings.doubts_refusals();
    return std::ranges::all_of(attempts, [&](const Attempt& attempt) {
      return !attempt.connecting && !attempt.handshake &&
             (!settings.is_patient || (attempt.is_refused && trusts_refusals));
    });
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
    } else if (is_hopeless()) {
      give_up();
    }
  }

  void connect(Attempt& attempt) {
    ++attempt.tries;
    attempt.connecting.reset();
    attempt.handshake.reset();
    const std::optional<Address> address = Address::parse(attempt.host, settings.port);
    if (!address) return drop(attempt, "it is not an IP address", true);
    try {
      Descriptor socket = open_socket(address->family(), SOCK_STREAM);
      if (const int error = start_connecting(socket.get(), *address)) {
        return drop(attempt, "cannot connect: " + std::system_category().message(error),
                    error == ECONNREFUSED);
      }
      attempt.connecting.emplace(io, std::move(socket));
      attempt.connecting->when_writable([this, &attempt] { advance(attempt); });
    } catch (const std::exception& error) {
      drop(attempt, error.what(), true);
    }
  }

  // To tell a listener that is stopped from one whose host has vanished.
  static void probe_during_handshake(int socket) {
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  }

  // The listener may have given up while this process was stopped.
  static void check_still_open(int socket) {
    pollfd hang_up{socket, POLLRDHUP, 0};
    if (::poll(&hang_up, 1, 0) > 0) throw SocketClosed(0);
  }

  void begin_handshake(Attempt& attempt) {
    Descriptor socket = attempt.connecting->release();
    attempt.connecting.reset();
    if (const int error = connect_error(socket.get())) throw SocketClosed(error);
    attempt.failure.clear();
    if (settings.is_patient) probe_during_handshake(socket.get());
    attempt.handshake.emplace(std::make_unique<SocketStream>(io, std::move(socket)), settings);
  }

  void advance(Attempt& attempt) {
    try {
      if (attempt.connecting) begin_handshake(attempt);
      if (!attempt.handshake->advance()) {
        attempt.handshake->stream().watch().when_readable([this, &attempt] { advance(attempt); });
        return;
      }
      const int socket = attempt.handshake->stream().watch().descriptor();
      check_still_open(socket);
      if (settings.is_patient) set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 0);
    } catch (const SocketClosed& ended) {
      // A listener with too many handshakes under way drops the slow ones.
      const bool again = attempt.handshake && attempt.tries < kMostTries;
      return again ? connect(attempt)
                   : drop(attempt, ended.what(), ended.error_number() == ECONNREFUSED);
    } catch (const std::exception& error) {
      return drop(attempt, error.what(), true);
    }
    Connection connection = attempt.handshake->finish();
    stop();
    std::exchange(on_connection, nullptr)(std::move(connection));
  }

  void drop(Attempt& attempt, std::string_view reason, bool is_refused) {
    attempt.failure = reason;
    attempt.is_refused = is_refused;
    attempt.connecting.reset();
    attempt.handshake.reset();
    schedule_next({});
  }

  void time_out() {
    has_timed_out = true;
    give_up();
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

bool Dialler::has_timed_out() const noexcept { return state_->has_timed_out; }

}  // namespace ringrun::detail::control
