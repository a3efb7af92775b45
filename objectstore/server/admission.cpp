#include "objectstore/server/admission.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/text.hpp"
#include "objectstore/server/exchange.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::size_t kMostCallers = 8192;  // the rest wait in the kernel's backlog
// A caller gets 503 when the line has stood still for this long, and in any case well before the
// 60 s after which most clients give up.
constexpr std::chrono::seconds kLongestStandstill{3};
constexpr std::chrono::seconds kLongestWait{20};
constexpr std::chrono::seconds kLongestFarewell{10};
constexpr std::chrono::milliseconds kLineTick{50};

// Most descriptors are left for the connections that are being served.
std::size_t affordable_callers() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 4, 1, kMostCallers);
}

std::string busy_response() {
  const std::string body =
      std::string(XmlWriter::kDeclaration) +
      error_xml({kSlowDown, "every connection is busy; try again, or raise --max-connections"});
  return fmt::format(
      "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n{}: "
      "1\r\nContent-Type: application/xml\r\nContent-Length: {}\r\n\r\n{}",
      kBusyHeader, body.size(), body);
}

// False once the client has closed. With MSG_TRUNC, TCP drops the data and needs no buffer.
bool discard_input(int socket) {
  const ssize_t got = ::recv(socket, nullptr, 4 * kMiB, MSG_TRUNC | MSG_DONTWAIT);
  return got > 0 || (got < 0 && errno == EAGAIN);
}

}  // namespace

Admission::Admission(Descriptor listening_socket, Server server)
    : listening_socket_(std::move(listening_socket)),
      server_(std::move(server)),
      wake_event_(Descriptor::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event")),
      most_callers_(affordable_callers()) {}

void Admission::start() { thread_ = std::thread(&Admission::run, this); }

void Admission::stop() noexcept {
  stops_ = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

void Admission::wake() noexcept { ::eventfd_write(wake_event_.get(), 1); }

void Admission::run() {
  while (!stops_) {
    accept_new();
    advance_line();
    wait_for_news();
  }
}

void Admission::wait_for_news() {
  const std::size_t callers = line_.size() + turned_away_.size();
  const bool accepts = callers < most_callers_ && Clock::now() >= accepts_again_;
  std::vector<pollfd> watched{{wake_event_.get(), POLLIN, 0},
                              {accepts ? listening_socket_.get() : -1, POLLIN, 0}};
  for (const Caller& caller : turned_away_) watched.push_back({caller.socket.get(), POLLIN, 0});
  ::poll(watched.data(), watched.size(),
         callers == 0 && accepts ? -1 : static_cast<int>(kLineTick.count()));
  eventfd_t wakes = 0;
  ::eventfd_read(wake_event_.get(), &wakes);

  const auto now = Clock::now();
  for (std::size_t at = 0; at < turned_away_.size(); ++at) {
    Caller& caller = turned_away_[at];
    const bool has_left = watched[2 + at].revents != 0 && !discard_input(caller.socket.get());
    if (has_left || now - caller.since > kLongestFarewell) caller.socket.reset();
  }
  std::erase_if(turned_away_, [](const Caller& caller) { return !caller.socket; });
}

void Admission::accept_new() {
  while (line_.size() + turned_away_.size() < most_callers_) {
    Descriptor socket(
        ::accept4(listening_socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      // With no descriptor to spare, the listening socket stays ready and polling it would spin.
      if (errno != EAGAIN) accepts_again_ = Clock::now() + kLineTick;
      return;
    }
    line_.push_back({std::move(socket), Clock::now()});
  }
}

void Admission::advance_line() {
  for (; !line_.empty() && !stops_ && server_.has_room(line_.size()); line_.pop_front()) {
    server_.serve(std::move(line_.front().socket));
    last_admission_ = Clock::now();
  }
  for (const auto now = Clock::now(); !line_.empty(); line_.pop_front()) {
    const Clock::time_point since = line_.front().since;
    if (now - std::max(since, last_admission_) < kLongestStandstill && now - since < kLongestWait) {
      break;
    }
    turn_away(std::move(line_.front().socket));
  }
  has_line_ = !line_.empty();
}

void Admission::turn_away(Descriptor socket) {
  static const std::string response = busy_response();
  ::send(socket.get(), response.data(), response.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  ::shutdown(socket.get(), SHUT_WR);
  turned_away_.push_back({std::move(socket), Clock::now()});
}

}  // namespace ringrun::detail::store
