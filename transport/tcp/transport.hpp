// Links over connected stream sockets. Who dials and how a peer proves itself is decided above.
#pragma once

#include <memory>
#include <vector>

#include "base/descriptor.hpp"
#include "transport/link.hpp"

namespace ringrun::detail {

class TcpLink;

class TcpTransport final : public Transport {
 public:
  explicit TcpTransport(Protocol protocol);
  ~TcpTransport() override;

  // `rank` is the peer's name in errors.
  Link& adopt(Descriptor socket, int rank);

  bool poll() override;
  int descriptor() const noexcept override { return epoll_.get(); }
  void arm() override;
  void disarm() override;

 private:
  void watch(TcpLink& link, int operation, bool for_writing);

  Protocol protocol_;
  Descriptor epoll_;
  std::vector<std::unique_ptr<TcpLink>> links_;
  std::vector<TcpLink*> watched_for_writing_;
};

}  // namespace ringrun::detail
