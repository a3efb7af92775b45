// Accepts connections, and queues them while the server is at its limit. A queued connection
// costs a descriptor, and no thread.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "base/descriptor.hpp"

namespace ringrun::detail::store {

class Admission {
 public:
  // Both are called on this object's own thread.
  struct Server {
    // False at the limit. It may then close an idle connection, and call wake() once that is gone.
    std::function<bool(std::size_t waiting)> has_room;
    std::function<void(Descriptor socket)> serve;
  };

  Admission(Descriptor listening_socket, Server server);
  ~Admission() { stop(); }

  void start();
  void stop() noexcept;
  // Any thread may call these.
  void wake() noexcept;
  bool has_queue() const { return has_queue_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct PendingConnection {
    Descriptor socket;
    Clock::time_point since;
  };

  void run();
  void wait_for_events();
  void accept_new();
  void advance_queue();
  void reject(Descriptor socket);

  Descriptor listening_socket_;
  Server server_;
  Descriptor wake_event_;
  std::size_t most_pending_;
  std::deque<PendingConnection> queue_;
  std::vector<PendingConnection> rejected_;  // drained, or a TCP reset would drop the 503
  Clock::time_point last_admission_;
  Clock::time_point accepts_again_;
  std::atomic<bool> has_queue_ = false;
  std::atomic<bool> stops_ = false;
  std::thread thread_;
};

}  // namespace ringrun::detail::store
