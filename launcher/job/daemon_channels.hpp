#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "launcher/daemon/protocol.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// The launcher's connections to a job's daemons, and their heartbeats. Hosts are given by number.
class DaemonChannels {
 public:
  struct Events {
    std::function<void(int host, const DaemonMessage& message)>
        on_message;  // MessageType::hello comes first
    // The channel is closed by then. `what_happened` is like "has not answered for 10 s".
    std::function<void(int host, const std::string& what_happened)> on_lost;
  };

  DaemonChannels(asio::io_context& io, const std::vector<JobHost>& hosts, Events events);

  // Takes a channel whose dialler has Role::daemon.
  void adopt(std::unique_ptr<control::Channel> channel);

  // These do nothing for a host that has no open channel.
  void send(int host, const DaemonMessage& message);
  void send(int host, const HostPlan& plan);
  void broadcast(const DaemonMessage& message);
  void close(int host);

  // Admits no more daemons. After a failure, it also shortens the heartbeat timeout.
  void wind_down(bool has_failed);

  int open_count() const { return open_count_; }
  const std::string& address_of(int host) const { return daemons_.at(host).address; }

 private:
  struct Daemon {
    std::unique_ptr<control::Channel> channel;
    std::string address;  // empty until its daemon has dialled
    int silent_seconds = 0;
  };

  void attach(std::unique_ptr<control::Channel> channel, const DaemonMessage& hello);
  void send_heartbeats();
  void lose(int host, const std::string& what_happened);

  Events events_;
  std::vector<Daemon> daemons_;
  std::map<std::string, int, std::less<>> slurm_nodes_;
  std::list<std::unique_ptr<control::Channel>> before_hello_;
  control::Timer heartbeat_;
  std::chrono::seconds silence_limit_ = kHostSilenceLimit;
  int open_count_ = 0;
  bool admitting_ = true;
};

}  // namespace ringrun::detail
