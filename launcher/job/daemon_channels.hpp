#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "launcher/daemon/protocol.hpp"
#include "launcher/daemon/tree/branches.hpp"
#include "launcher/daemon/tree/envelope.hpp"
#include "launcher/job/tree_shape.hpp"
#include "launcher/start/launch_options.hpp"
#include "runtime/control/diagnosis/silent_hosts.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// The launcher's end of the tree of daemons, and their heartbeats. Hosts are given by number.
// daemon/tree/envelope.hpp has the protocol.
class DaemonChannels {
 public:
  // An exception from on_note loses the host.
  struct Events {
    std::function<void(int host)> on_connected;
    control::Task on_settled;  // all hosts are connected, each at its place in the tree
    std::function<void(int host, const DaemonMessage& note)> on_note;
    std::function<void(int host, const nlohmann::json& message, std::string_view bytes)> on_relay;
    std::function<bool(int host)> has_keeper_ended;
    // Once a second while hosts are silent, before any is lost by that, and when the last is back.
    std::function<void(control::Silence silence)> on_silence;
    // The host is closed by then, for good. `what_happened` is like "has not answered for 60 s".
    std::function<void(int host, const std::string& what_happened)> on_lost;
  };

  // `hosts` must outlive it.
  DaemonChannels(asio::io_context& io, const std::vector<JobHost>& hosts,
                 const LaunchOptions& options, Events events);

  // Takes a channel whose dialler has Role::daemon.
  void adopt(std::unique_ptr<control::Channel> channel);

  // `host` may be kAllHosts. These do nothing for a host that is not open.
  void send(int host, const DaemonMessage& note);
  void send(int host, const HostPlan& plan);
  void send_to_relay(int host, const nlohmann::json& message, std::string_view bytes);
  void close(int host);

  // Admits no more daemons. After a failure, it also shortens the heartbeat timeout.
  void wind_down(bool has_failed);

  int open_count() const { return open_count_; }
  bool is_settled() const { return shape_.is_settled(); }
  const std::string& address_of(int host) const { return daemons_.at(host).address; }

 private:
  struct Daemon {
    std::string address;      // empty until its daemon has dialled
    std::string own_address;  // the launcher's, on the way to it
    bool is_remote = false;
    bool is_open = false;
    bool is_lost = false;
    std::string break_reason;  // while its connection is broken, and it may come back
    int parent = kLauncher;
    bool has_relayed = false;
    int path = 0;
    int unanswered_heartbeats = 0;  // the latest is always among them
    bool is_reported_silent = false;
    bool is_reprieved = false;  // its silence has been put down to a lost parent once

    std::uint64_t received = 0;     // of its letters
    std::size_t unreceipted = 0;    // their weight since the last receipt
    std::uint64_t it_received = 0;  // of the launcher's
    std::deque<Letter> kept;
  };

  void post(int host, Topic topic, const nlohmann::json& body, std::string_view bytes = {});
  void greet(std::unique_ptr<control::Channel> channel, const nlohmann::json& message);
  int read_host(const nlohmann::json& number) const;
  void take(int child, const nlohmann::json& message, std::string_view bytes);
  void resume(int host, int child, const nlohmann::json& message);
  void take_letter(int host, Topic topic, const nlohmann::json& body, std::string_view bytes);
  void send_receipt(int host);
  void order_move(int host, int parent, int port);
  void settle(const control::Task& step);

  void send_heartbeats();

  // In daemon_channels_losses.cpp.
  void note_heard(int host);
  void watch_hosts();
  control::Silence find_silence(std::vector<int>& lost);
  template <typename Test>
  bool has_ancestor(int host, Test test) const;
  void lose_connection(int host, const std::string& reason, bool broke);
  void lose(int host, const std::string& what_happened);
  static nlohmann::json dismissal(int host);

  Events events_;
  const std::vector<JobHost>& hosts_;
  std::vector<Daemon> daemons_;
  std::map<std::string, int, std::less<>> slurm_nodes_;
  std::list<std::unique_ptr<control::Channel>> before_hello_;
  Branches branches_;
  TreeShape shape_;
  std::uint64_t sent_ = 0;
  std::deque<Letter> kept_for_all_;
  control::Timer heartbeat_;
  std::chrono::seconds silence_limit_;
  int reported_silent_count_ = 0;
  bool has_reported_silence_ = false;
  int open_count_ = 0;
  bool admitting_ = true;
};

}  // namespace ringrun::detail
