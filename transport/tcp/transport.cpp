#include "transport/tcp/transport.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>

#include "transport/tcp/link.hpp"

namespace ringrun::detail {
namespace {

// Up to here, trying each socket finds a frame one system call sooner than asking epoll.
constexpr std::size_t kFewSockets = 2;

// Trying to write would take the socket's lock, and then fill each little gap with a short segment.
bool has_room(const TcpLink& link) {
  pollfd room{link.descriptor(), POLLOUT, 0};
  return ::poll(&room, 1, 0) != 0;
}

}  // namespace

TcpTransport::TcpTransport(Protocol protocol)
    : protocol_(protocol),
      epoll_(Descriptor::checked(::epoll_create1(EPOLL_CLOEXEC), "create an epoll set")) {}

TcpTransport::~TcpTransport() = default;

Link& TcpTransport::adopt(Descriptor socket, int rank) {
  const int on = 1;
  if (::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      ::fcntl(socket.get(), F_SETFL, O_NONBLOCK) != 0) {
    throw_system_error(fmt::format("set up the connection to rank {}", rank));
  }
  TcpLink& link = *links_.emplace_back(
      std::make_unique<TcpLink>(std::move(socket), rank, protocol_, busy_links_));
  watch(link, EPOLL_CTL_ADD, false);
  return link;
}

void TcpTransport::retire(TcpLink& link) {
  watch(link, EPOLL_CTL_DEL, false);
  link.close();
  link.free_buffers();
  const auto found = std::ranges::find(links_, &link, &std::unique_ptr<TcpLink>::get);
  retired_links_.push_back(std::move(*found));
  links_.erase(found);
}

void TcpTransport::watch(TcpLink& link, int operation, bool for_writing) {
  epoll_event event{.events = EPOLLIN | (for_writing ? EPOLLOUT : 0U), .data = {.ptr = &link}};
  if (link.descriptor() >= 0 &&
      ::epoll_ctl(epoll_.get(), operation, link.descriptor(), &event) != 0) {
    throw_system_error("watch a socket");
  }
}

bool TcpTransport::poll() {
  bool moved = false;
  busy_links_.visit<TcpLink>([&moved](TcpLink& link) {
    link.end_burst();
    if (!link.drained() && has_room(link)) moved |= link.push();
    moved |= link.take_has_received();
    return !link.drained();
  });
  if (links_.size() <= kFewSockets) {
    for (const auto& link : links_) link->set_readable();
  } else {
    std::array<epoll_event, 64> events;
    const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    for (int index = 0; index < count; ++index) {
      static_cast<TcpLink*>(events[index].data.ptr)->set_readable();
    }
  }
  return moved;
}

void TcpTransport::arm() {
  busy_links_.visit<TcpLink>([this](TcpLink& link) {
    if (!link.drained()) {
      watch(link, EPOLL_CTL_MOD, true);
      watched_for_writing_.push_back(&link);
    }
    return true;
  });
}

void TcpTransport::disarm() {
  for (TcpLink* link : watched_for_writing_) watch(*link, EPOLL_CTL_MOD, false);
  watched_for_writing_.clear();
}

}  // namespace ringrun::detail
