// Two ends of a shared-memory link or a TCP link, in one process.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "tests/transport/conformance.hpp"
#include "transport/shm/transport.hpp"
#include "transport/tcp/transport.hpp"

namespace ringrun::detail {

class ShmPair final : public conformance::LinkPair {
 public:
  explicit ShmPair(Protocol protocol) {
    const Descriptor file = Segment::create_file();
    for (const int side : {0, 1}) {
      ends_[side] = std::make_unique<ShmTransport>(Segment(Descriptor(::dup(file.get())), 2), side,
                                                   Doorbell(), protocol);
    }
    for (const int side : {0, 1}) ends_[side]->link(1 - side, 1 - side);
  }

  ShmTransport& transport(int side) override { return *ends_[side]; }
  Link& link(int side) override { return ends_[side]->link(1 - side, 1 - side); }
  std::byte* special_memory(int side, std::size_t bytes) override {
    return ends_[side]->heap().allocate(bytes);
  }
  bool notices_closed_peer() const override { return false; }

 private:
  std::array<std::unique_ptr<ShmTransport>, 2> ends_;
};

inline std::pair<Descriptor, Descriptor> connect_on_loopback() {
  const Descriptor listener(::socket(AF_INET, SOCK_STREAM, 0));
  Descriptor caller(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t bytes = sizeof address;
  if (::bind(listener.get(), generic, bytes) != 0 || ::listen(listener.get(), 1) != 0 ||
      ::getsockname(listener.get(), generic, &bytes) != 0 ||
      ::connect(caller.get(), generic, bytes) != 0) {
    throw_system_error("connect on loopback");
  }
  return {std::move(caller), Descriptor(::accept(listener.get(), nullptr, nullptr))};
}

class TcpPair final : public conformance::LinkPair {
 public:
  explicit TcpPair(Protocol protocol) : ends_{TcpTransport(protocol), TcpTransport(protocol)} {
    auto [caller, callee] = connect_on_loopback();
    links_ = {&ends_[0].adopt(std::move(caller), 1), &ends_[1].adopt(std::move(callee), 0)};
  }

  Transport& transport(int side) override { return ends_[side]; }
  Link& link(int side) override { return *links_[side]; }

 private:
  std::array<TcpTransport, 2> ends_;
  std::array<Link*, 2> links_{};
};

}  // namespace ringrun::detail
