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
  // Closes a link whose peer has left, and stops polling it. It stays valid, and discards output.
  void retire(TcpLink& link);

  bool poll() override;
  int descriptor() const noexcept override { return epoll_.get(); }
  void arm() override;
  void disarm() override;

 private:
  void watch(TcpLink& link, int operation, bool for_writing);

  Protocol protocol_;
  Descriptor epoll_;
  ActiveList busy_links_;
  std::vector<std::unique_ptr<TcpLink>> links_;
  std::vector<std::unique_ptr<TcpLink>> retired_links_;
  std::vector<TcpLink*> watched_for_writing_;
};

}  // namespace ringrun::detail
