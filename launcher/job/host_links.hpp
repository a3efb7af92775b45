#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "launcher/job/host_plans.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// The launcher's connections to a job's daemons, and their heartbeats. Hosts go by their numbers.
class HostLinks {
 public:
  struct Events {
    std::function<void(int host, const Note& note)> on_note;  // Say::hello comes first
    // The link is closed by then. `what_happened` is like "has not answered for 10 s".
    std::function<void(int host, const std::string& what_happened)> on_lost;
  };

  HostLinks(asio::io_context& io, const std::vector<JobHost>& hosts, Events events);

  // Takes a channel whose dialler has Role::daemon.
  void adopt(std::unique_ptr<control::Channel> channel);

  // These do nothing for a host that has no open link.
  void send(int host, const Note& note);
  void send(int host, const HostPlan& plan);
  void broadcast(const Note& note);
  void close(int host);

  // The job is ending: no daemon is admitted any more. If it has failed, less silence is borne.
  void wind_down(bool has_failed);

  int open_count() const { return open_count_; }
  const std::string& address_of(int host) const;

 private:
  struct Link {
    std::unique_ptr<control::Channel> channel;
    std::string address;  // empty until its daemon has dialled
    int silent_seconds = 0;
  };

  void attach(std::unique_ptr<control::Channel> channel, const Note& hello);
  void beat();
  void lose(int host, const std::string& what_happened);

  Events events_;
  std::vector<Link> links_;
  std::map<std::string, int, std::less<>> slurm_nodes_;
  std::list<std::unique_ptr<control::Channel>> before_hello_;
  control::Timer heartbeat_;
  std::chrono::seconds silence_limit_ = kHostSilenceLimit;
  int open_count_ = 0;
  bool admitting_ = true;
};

}  // namespace ringrun::detail
