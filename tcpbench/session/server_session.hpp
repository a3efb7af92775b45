// A server's side of one test. It runs on a thread of its own; the server passes it its streams.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "tcpbench/protocol/control.hpp"
#include "tcpbench/session/report.hpp"

namespace ringrun::detail::tcpbench {

// The part of a server that its sessions share.
struct ServerState {
  const Observer& observer;
  PollFlag stop;
  PollFlag session_changed;
  std::atomic<int> streams_in_use{0};
};

class ServerSession {
 public:
  ServerSession(Descriptor socket, std::string cookie, int test_number, ServerState& server);
  // Waits for the thread: raise the server's `stop` unless the session has ended.
  ~ServerSession();

  const std::string& cookie() const noexcept { return cookie_; }
  const Address& local() const noexcept { return local_; }
  const std::string& client_host() const noexcept { return client_host_; }
  bool ended() const noexcept { return ended_.load(); }
  // Call these two only once it has ended.
  bool began() const noexcept { return !report_.streams.empty(); }
  bool failed() const noexcept { return !report_.error.empty(); }

  // UDP streams carry no cookie, so tests from one address must take turns to open them.
  enum class Need { nothing, tcp_stream, udp_turn, udp_stream };
  Need need() const noexcept { return need_.load(); }
  void grant_udp_turn();
  void deliver(Descriptor stream);

 private:
  void run() noexcept;
  void serve();
  std::vector<Descriptor> collect_streams();
  void announce(Need need);

  ServerState& server_;
  const std::string cookie_;
  const Address local_;
  const std::string client_host_;
  TestReport report_;
  Control control_;
  int reserved_streams_ = 0;

  std::atomic<Need> need_{Need::nothing};
  std::atomic<bool> ended_{false};
  PollFlag delivery_;
  std::mutex mutex_;
  std::vector<Descriptor> delivered_;
  std::thread thread_;
};

}  // namespace ringrun::detail::tcpbench
