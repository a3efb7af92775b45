// The workers of `ringrun tcpbench` and `ringrun doctor`: ranks that each run a server.
// They coordinate only through the launcher, so a broken path between two cannot stall the rest.
#pragma once

#include <memory>
#include <optional>
#include <thread>

#include "launcher/modes/common/contact.hpp"
#include "runtime/control/session.hpp"
#include "tcpbench/session/server.hpp"

namespace ringrun::detail {

struct PeerRoute {
  tcpbench::ClientOptions client;
  // Set if the peer's name stands for an address that does not answer, while another does.
  std::string silent_address;
};

struct WorkerServers {
  PortRange ports;
  int family = AF_UNSPEC;
  int first_rank = 0;  // lower ranks run no server
};

class WorkerGroup : private SessionListener {
 public:
  // Joins the job, and returns when every worker's server listens.
  WorkerGroup(const Options& options, const WorkerServers& servers);
  ~WorkerGroup() override;

  int rank() const { return session_->rank(); }
  int size() const { return session_->size(); }
  const std::string& host_name(int rank) const { return session_->host_name(rank); }
  const tcpbench::PollFlag& stop() const { return stop_; }  // raised when the job has failed

  std::vector<std::string> all_gather(const std::string& text) {
    return session_->all_gather(text);
  }
  void barrier() { all_gather("-"); }
  void finalize() { session_->finalize(); }
  // Ends the job, with `message` as its verdict unless another cause came first.
  void fail(const std::string& message) { session_->report(Error(Fault::system, message)); }

  // Throws if none of the peer's addresses answers.
  PeerRoute route_to(int peer) const;

 private:
  // Workers make no connections through the session.
  std::string make_offer(int, const std::string&) override { return {}; }
  void take_offer(int, std::string_view) override {}
  void paired(int, Descriptor) override {}
  void job_failed(const Error&) noexcept override { stop_.raise(); }

  Contact listen(const WorkerServers& servers, const std::string& network);

  tcpbench::PollFlag stop_;
  Journal journal_;
  std::unique_ptr<Session> session_;
  tcpbench::Observer observer_{.interval_seconds = 0};
  std::optional<tcpbench::Server> server_;
  std::vector<Contact> contacts_;
  std::thread server_thread_;
};

}  // namespace ringrun::detail
