#include "transport/shm/doorbell.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstring>

namespace ringrun::detail {
namespace {

int datagram_socket() { return ::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); }

struct BellAddress {
  explicit BellAddress(std::uint64_t name) {
    const char* end = fmt::format_to(address.sun_path + 1, "ringrun-{:016x}", name);
    bytes = offsetof(sockaddr_un, sun_path) + (end - address.sun_path);
  }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t bytes;
};

// One word, and room for one descriptor.
struct Datagram {
  Datagram() = default;
  Datagram(const Datagram&) = delete;
  Datagram& operator=(const Datagram&) = delete;

  std::uint64_t word = 0;
  iovec body{&word, sizeof word};
  alignas(cmsghdr) char control[CMSG_LEN(sizeof(int))]{};
  msghdr message{
      .msg_iov = &body, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

bool send_datagram(int socket, msghdr message, std::uint64_t name) {
  BellAddress to(name);
  message.msg_name = &to.address;
  message.msg_namelen = to.bytes;
  if (::sendmsg(socket, &message, MSG_NOSIGNAL) >= 0) return true;
  if (errno != EAGAIN) return false;
  // Unread datagrams count against their sender, so a fresh socket may get through. If it does not,
  // the receiver's queue is full, and that wakes it just as well.
  const Descriptor fresh(datagram_socket());
  return ::sendmsg(fresh.get(), &message, MSG_NOSIGNAL) >= 0;
}

}  // namespace

std::uint64_t random_word() {
  std::uint64_t word = 0;
  while (::getrandom(&word, sizeof word, 0) != sizeof word) {
    if (errno != EINTR) throw_system_error("get random bytes");
  }
  return word;
}

Doorbell::Doorbell() : socket_(Descriptor::checked(datagram_socket(), "open a Unix socket")) {
  const BellAddress own(name_);
  if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own.address), own.bytes) != 0) {
    throw_system_error("name a Unix socket", "use --transport tcp where they are forbidden");
  }
}

void Doorbell::ring(std::uint64_t name) const noexcept {
  iovec empty{};  // qemu-user drops a message that has no iovec
  send_datagram(socket_.get(), {.msg_iov = &empty, .msg_iovlen = 1}, name);
}

void Doorbell::silence() const noexcept {
  constexpr int kMostAtOnce = 64;  // so that a stranger's flood cannot hold the owner here
  for (int taken = 0; taken < kMostAtOnce; ++taken) {
    if (::recv(socket_.get(), nullptr, 0, 0) < 0) return;
  }
}

bool Doorbell::hand_over(int fd, std::uint64_t name, std::uint64_t password) const noexcept {
  Datagram datagram;
  datagram.word = password;
  cmsghdr* rights = CMSG_FIRSTHDR(&datagram.message);
  rights->cmsg_len = CMSG_LEN(sizeof fd);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  return send_datagram(socket_.get(), datagram.message, name);
}

Descriptor Doorbell::await_handover(std::chrono::milliseconds timeout) const {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + timeout;
  for (auto left = timeout; left.count() > 0;
       left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now())) {
    pollfd ready{socket_.get(), POLLIN, 0};
    ::poll(&ready, 1, static_cast<int>(left.count()));
    Datagram datagram;
    if (::recvmsg(socket_.get(), &datagram.message, MSG_CMSG_CLOEXEC) < 0) continue;
    const cmsghdr* rights = CMSG_FIRSTHDR(&datagram.message);
    int fd = -1;
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS &&
        rights->cmsg_len == CMSG_LEN(sizeof fd)) {
      std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    }
    Descriptor received(fd);
    if (datagram.word == password_) return received;
  }
  return {};
}

}  // namespace ringrun::detail
