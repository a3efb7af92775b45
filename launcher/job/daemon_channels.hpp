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
    // The host is closed by then. `what_happened` is like "has not answered for 10 s".
    std::function<void(int host, const std::string& what_happened)> on_lost;
  };

  DaemonChannels(asio::io_context& io, const std::vector<JobHost>& hosts, int fan_out,
                 Events events);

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
    std::string address;  // empty until its daemon has dialled
    bool is_open = false;
    int parent = kLauncher;
    bool has_relayed = false;
    int path = 0;
    int silent_seconds = 0;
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
  template <typename Test>
  bool has_ancestor(int host, Test test) const;
  void lose(int host, const std::string& what_happened);

  Events events_;
  std::vector<Daemon> daemons_;
  std::map<std::string, int, std::less<>> slurm_nodes_;
  std::list<std::unique_ptr<control::Channel>> before_hello_;
  Branches branches_;
  TreeShape shape_;
  std::uint64_t sent_ = 0;
  std::deque<Letter> kept_for_all_;
  control::Timer heartbeat_;
  std::chrono::seconds silence_limit_ = kHostSilenceLimit;
  int open_count_ = 0;
  bool admitting_ = true;
};

}  // namespace ringrun::detail
