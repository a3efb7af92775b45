#include "objectstore/server/admission.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <sys/socket.h>

#include <algorithm>

#include "base/text.hpp"
#include "objectstore/server/exchange.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::size_t kMostPending = 8192;  // the rest wait in the kernel's backlog
// A client gets 503 when the queue has not moved for this long, and in any case well before the
// 60 s after which most clients give up.
constexpr std::chrono::seconds kLongestStall{3};
constexpr std::chrono::seconds kLongestWait{20};
constexpr std::chrono::seconds kLongestLinger{10};
constexpr std::chrono::milliseconds kQueueTick{50};

// Most descriptors are left for the connections that are being served.
std::size_t pending_limit() {
  return std::clamp<std::size_t>(::sysconf(_SC_OPEN_MAX) / 4, 1, kMostPending);
}

std::string busy_response() {
  const std::string body =
      error_response({kSlowDown, "every connection is busy; try again, or raise --max-connections"})
          .text;
  return fmt::format(
      "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"
      "{}: 1\r\nContent-Type: application/xml\r\nContent-Length: {}\r\n\r\n{}",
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
      most_pending_(pending_limit()) {}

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
    advance_queue();
    wait_for_events();
  }
}

void Admission::wait_for_events() {
  const std::size_t pending = queue_.size() + rejected_.size();
  const bool accepts = pending < most_pending_ && Clock::now() >= accepts_again_;
  std::vector<pollfd> watched{{wake_event_.get(), POLLIN, 0},
                              {accepts ? listening_socket_.get() : -1, POLLIN, 0}};
  for (const PendingConnection& waiting : rejected_)
    watched.push_back({waiting.socket.get(), POLLIN, 0});
  ::poll(watched.data(), watched.size(),
         pending == 0 && accepts ? -1 : static_cast<int>(kQueueTick.count()));
  eventfd_t wakes = 0;
  ::eventfd_read(wake_event_.get(), &wakes);

  const auto now = Clock::now();
  for (std::size_t at = 0; at < rejected_.size(); ++at) {
    PendingConnection& waiting = rejected_[at];
    const bool has_left = watched[2 + at].revents != 0 && !discard_input(waiting.socket.get());
    if (has_left || now - waiting.since > kLongestLinger) waiting.socket.reset();
  }
  std::erase_if(rejected_, [](const PendingConnection& waiting) { return !waiting.socket; });
}

void Admission::accept_new() {
  while (queue_.size() + rejected_.size() < most_pending_) {
    Descriptor socket(
        ::accept4(listening_socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      // With no descriptor to spare, the listening socket stays ready and polling it would spin.
      if (errno != EAGAIN) accepts_again_ = Clock::now() + kQueueTick;
      return;
    }
    queue_.push_back({std::move(socket), Clock::now()});
  }
}

void Admission::advance_queue() {
  for (; !queue_.empty() && !stops_ && server_.has_room(queue_.size()); queue_.pop_front()) {
    server_.serve(std::move(queue_.front().socket));
    last_admission_ = Clock::now();
  }
  for (const auto now = Clock::now(); !queue_.empty(); queue_.pop_front()) {
    const Clock::time_point since = queue_.front().since;
    if (now - std::max(since, last_admission_) < kLongestStall && now - since < kLongestWait) {
      break;
    }
    reject(std::move(queue_.front().socket));
  }
  has_queue_ = !queue_.empty();
}

void Admission::reject(Descriptor socket) {
  static const std::string response = busy_response();
  ::send(socket.get(), response.data(), response.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  ::shutdown(socket.get(), SHUT_WR);
  rejected_.push_back({std::move(socket), Clock::now()});
}

}  // namespace ringrun::detail::store
