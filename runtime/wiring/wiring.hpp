// Chooses the transport for each pair of ranks, and brings up their link when it is first needed.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/control/session.hpp"
#include "runtime/wiring/peer_table.hpp"
#include "transport/messaging/link_guard.hpp"
#include "transport/shm/transport.hpp"
#include "transport/tcp/transport.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail {

class Wiring final : public Connector, public SessionListener {
 public:
  Wiring(const Options& options, const Alarm& alarm) : options_(options), alarm_(alarm) {}

  // Set-up, in negotiate.cpp. All ranks call these two, in this order.
  void negotiate(Session& session, Messenger& messenger);
  void connect_rdma_neighbours(Messenger& messenger, WaitLoop& loop);

  // A process of another world. Its link comes from `connector`, which is polled after note_news().
  bool is_outsider(int rank) const noexcept { return std::size_t(rank) >= peer_infos_.size(); }
  void reach_outsiders_through(Connector& connector) noexcept { outside_ = &connector; }
  void note_news();  // from any thread

  TransportKind transport_to(int rank) const noexcept;
  // Ranks of one host have the same number: that of the lowest rank among them. Not for outsiders.
  int host_of(int rank) const noexcept { return host_of_[rank]; }
  Locality locality_of(int rank) const noexcept { return peer_infos_[rank].locality; }  // likewise
  // -1 unless the rank shares memory with this one.
  int local_rank_of(int rank) const noexcept {
    return is_outsider(rank) ? -1 : local_rank_of_[rank];
  }
  ShmTransport* shm() const noexcept { return shm_.get(); }
  VerbsTransport* verbs() const noexcept { return verbs_.get(); }
  // The same as the messenger has it, which is behind a guard in a job that outlives its ranks.
  Transport* rdma_to_poll() const noexcept {
    return verbs_guard_ ? static_cast<Transport*>(verbs_guard_.get()) : verbs_.get();
  }
  // Whether the ranks of every host do.
  bool hosts_share_memory() const noexcept {
    return options_.transport == TransportKind::automatic ||
           options_.transport == TransportKind::shm;
  }
  bool is_oversubscribed() const noexcept { return is_oversubscribed_; }
  const WaitPolicy& policy() const noexcept { return policy_; }

  // The first verdict stays. Any thread may set it or ask for it.
  void job_failed(const Error& verdict) noexcept override;
  bool has_failed() const noexcept { return has_failed_.load(std::memory_order_acquire); }
  const Error& verdict() const noexcept { return *verdict_; }

  // In wiring_losses.cpp. Any thread may call the first three.
  // Has the next pass run the task, before it polls.
  void post(std::function<void()> task);
  void take_news(const control::News& news) override;
  bool has_heard_of_loss(int rank) const;  // perhaps before any pass has
  void on_news(std::function<void(const control::News&)> apply) { apply_news_ = std::move(apply); }
  void write_off(int rank) override;

  void connect(Messenger& messenger, int rank) override;
  void poll(Messenger& messenger) override;

  std::string make_offer(int peer, const std::string& local_address) override;
  void take_offer(int peer, std::string_view offer) override;
  void paired(int peer, Descriptor socket) override;
  std::vector<LinkTraffic> count_traffic() override;

 private:
  void check_options_agree() const;
  bool would_use_rdma(int rank) const noexcept;
  void open_rdma(const std::optional<RdmaChoice>& choice);
  VerbsSurroundings rdma_surroundings() const;
  void tell_why_not_rdma(const RdmaChoice& choice) const;
  void open_shared_memory(Doorbell doorbell);
  void find_hosts(const control::Column& outcomes);
  void choose_wait_policy();
  void log_transports() const;
  void add_transport(Messenger& messenger, Transport& transport, std::unique_ptr<LinkGuard>& guard);
  void attach(Messenger& messenger, int rank, Link& link, LinkGuard* guard,
              const FlowLimits& limits);

  const Options& options_;
  const Alarm& alarm_;
  Session* session_ = nullptr;
  int rank_ = 0;
  // The control thread reads these two, but only once negotiate() has stopped writing them.
  PeerTable peer_infos_;
  std::unique_ptr<VerbsTransport> verbs_;

  std::unique_ptr<ShmTransport> shm_;
  std::unique_ptr<TcpTransport> tcp_;
  Connector* outside_ = nullptr;
  std::unique_ptr<LinkGuard> verbs_guard_, tcp_guard_;  // if the job outlives its ranks
  std::function<void(const control::News&)> apply_news_;
  std::vector<int> host_of_;
  std::vector<int> local_rank_of_;
  std::vector<int> world_rank_of_local_;
  bool is_oversubscribed_ = false;
  WaitPolicy policy_;

  mutable std::mutex mutex_;  // for what the control thread hands over
  std::vector<std::pair<int, Descriptor>> paired_;
  std::map<int, const Link*> dialled_links_;  // by peer; null until it is up
  std::vector<std::function<void()>> tasks_;
  std::set<int> lost_ranks_;
  std::optional<Error> verdict_;
  std::atomic<bool> has_failed_{false};  // its release store publishes verdict_
};

}  // namespace ringrun::detail
