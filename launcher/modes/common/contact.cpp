#include "launcher/modes/common/contact.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

namespace ringrun::detail {
namespace {

using namespace tcpbench;

// Both leave time for a lost SYN to be sent again.
constexpr double kSearchSeconds = 2.5;
constexpr double kBetterAddressSeconds = 1.25;

struct ConnectAttempt {
  Descriptor socket;  // closed once the outcome is known
  short awaited = POLLOUT;
  bool answered = false;
  std::string problem = "no answer";

  void fail(std::string why) {
    socket.reset();
    problem = std::move(why);
  }
  void fail(int error_number) { fail(std::system_category().message(error_number)); }

  void advance(const std::string& password) {
    if (const int reason = connect_error(socket.get()); reason != 0) {
      return fail(reason);
    }
    if (std::exchange(awaited, POLLIN) == POLLOUT) {
      const std::string cookie = make_cookie(password);
      ::send(socket.get(), cookie.c_str(), kCookieBytes, MSG_NOSIGNAL);
      return;
    }
    TestState greeting = TestState::access_denied;
    ::recv(socket.get(), &greeting, sizeof greeting, 0);
    answered = greeting == TestState::exchange_parameters;
    fail("something else answers");
  }
};

}  // namespace

std::string Contact::to_text() const {
  std::string text = fmt::format("{} {}", port, password);
  for (const std::string& address : addresses) text += " " + address;
  return text;
}

Contact Contact::from_text(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  return {static_cast<std::uint16_t>(parse_integer(words[0], "a worker's port", 0, UINT16_MAX)),
          std::string(words.at(1)),
          {words.begin() + 2, words.end()}};
}

std::string find_server(const Contact& contact, const PollFlag& stop) {
  std::vector<ConnectAttempt> attempts(contact.addresses.size());
  for (std::size_t index = 0; index < attempts.size(); ++index) {
    try {
      const Address address = resolve(contact.addresses[index], contact.port)[0];
      attempts[index].socket = open_socket(address.family(), SOCK_STREAM);
      const int reason = start_connecting(attempts[index].socket.get(), address);
      if (reason != 0) attempts[index].fail(reason);
    } catch (const Error& error) {
      attempts[index].fail(error.what());
    }
  }
  const double started_at = now_seconds();
  for (;;) {
    const auto best = std::ranges::find_if(attempts, &ConnectAttempt::answered);
    const bool found = best != attempts.end();
    std::vector<pollfd> watched;
    watched.reserve(attempts.size() + 1);
    for (const ConnectAttempt& attempt : attempts)
      watched.push_back({attempt.socket.get(), attempt.awaited});
    watched.push_back({stop.fd(), POLLIN});
    if (std::none_of(attempts.begin(), best,
                     [](auto& attempt) { return attempt.socket.get() >= 0; }) ||
        !poll_until(watched, started_at + (found ? kBetterAddressSeconds : kSearchSeconds))) {
      if (found) return contact.addresses[best - attempts.begin()];
      break;
    }
    if (stop.raised()) throw Interrupted();
    for (std::size_t index = 0; index < attempts.size(); ++index) {
      if (watched[index].revents != 0) attempts[index].advance(contact.password);
    }
  }
  std::string outcomes;
  for (std::size_t index = 0; index < attempts.size(); ++index) {
    outcomes += fmt::format("{}{}: {}", index == 0 ? "" : ", ", contact.addresses[index],
                            attempts[index].problem);
  }
  throw Error(Fault::peer_failed, attempts.empty() ? "it has no usable address"
                                                   : fmt::format("no connection to port {} ({})",
                                                                 contact.port, outcomes));
}

}  // namespace ringrun::detail
