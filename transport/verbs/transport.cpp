#include "transport/verbs/transport.hpp"

#include <fmt/format.h>
#include <sys/epoll.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "transport/verbs/link.hpp"

namespace ringrun::detail {
namespace {

PoolDemand demand_on(const Device& device, int peers, Protocol protocol) {
  const ibv_device_attr& limits = device.limits();
  // A completion queue must hold the whole shared queue, and have room left for sends.
  const int most_shared = limits.max_srq > 0 ? std::min(limits.max_srq_wr, limits.max_cqe / 2) : 0;
  return {.peers = static_cast<std::uint32_t>(peers),
          .protocol = protocol,
          .locked_limit_bytes = device.api().locked_limit_bytes(),
          .max_message_bytes = device.port().max_message_bytes,
          .max_shared_receives = static_cast<std::uint32_t>(most_shared)};
}

// All that it holds belongs to one device.
class DeviceTransport final : public VerbsTransport {
 public:
  DeviceTransport(const VerbsSettings& settings, Protocol protocol, int expected_peers,
                  const RdmaPort& port, VerbsApi& api)
      : device_(port, settings, api),
        protocol_(protocol),
        pool_(device_, plan_pool(demand_on(device_, expected_peers, protocol))),
        dispatcher_(device_, pool_),
        registry_(device_, registration_allowance()),
        events_(Descriptor::checked(::epoll_create1(EPOLL_CLOEXEC), "make an epoll set")) {
    watch(device_.event_descriptor());
  }

  std::string make_offer(int peer, const std::string& local_address) override {
    const std::lock_guard lock(mutex_);
    if (indices_.contains(peer)) throw_out_of_order(peer);
    const auto index = static_cast<std::uint32_t>(connections_.size());
    if (index == served_links_) add_completion_queue();
    connections_.push_back(
        {std::make_unique<Endpoint>(device_, queues_.back(), pool_, index, local_address),
         nullptr});
    indices_[peer] = index;
    return connections_.back().endpoint->offer();
  }

  void take_offer(int peer, std::string_view offer) override {
    std::unique_lock lock(mutex_);
    Connection& connection = connections_[index_of(peer)];
    if (connection.link) throw_out_of_order(peer);
    lock.unlock();  // connecting can take seconds
    std::unique_ptr<VerbsLink> link;
    try {
      link = std::make_unique<VerbsLink>(*connection.endpoint, connection.endpoint->accept(offer),
                                         peer, protocol_, dispatcher_, registry_, traffic_);
    } catch (const Error& error) {
      throw Error(error.fault(),
                  fmt::format("no RDMA link to {}: {}", format_ranks({peer}), error.what()), {},
                  peer);
    }
    lock.lock();
    dispatcher_.add(*link);
    connection.link = std::move(link);
  }

  std::string describe(int peer) const override {
    const std::lock_guard lock(mutex_);
    const auto found = indices_.find(peer);
    if (found == indices_.end() || !connections_[found->second].link) return device_.port().name();
    return connections_[found->second].endpoint->pair.describe();
  }

  VerbsLink& link(int peer) override {
    const std::lock_guard lock(mutex_);
    VerbsLink* const found = connections_[index_of(peer)].link.get();
    if (found == nullptr) throw_out_of_order(peer);
    dispatcher_.adopt();
    return *found;
  }

  void register_memory(const void* data, std::size_t bytes) override { registry_.add(data, bytes); }
  bool deregister_memory(const void* data) noexcept override { return registry_.remove(data); }
  std::uint32_t expose_memory(void* data, std::size_t bytes) override {
    return registry_.expose(data, bytes);
  }
  void withdraw_memory(std::uint32_t key) noexcept override { registry_.withdraw(key); }
  RemoteAccess& remote_access(int peer) override { return link(peer); }
  VerbsTraffic traffic() const noexcept override { return traffic_; }

  bool poll() override { return dispatcher_.poll(); }
  int descriptor() const noexcept override { return events_.get(); }
  void arm() override { dispatcher_.arm(); }
  void disarm() override { dispatcher_.disarm(); }

 private:
  struct Connection {
    std::unique_ptr<Endpoint> endpoint;
    std::unique_ptr<VerbsLink> link;  // null until the peer's offer is taken
  };

  [[noreturn]] static void throw_out_of_order(int peer) {
    throw Error(Fault::internal,
                fmt::format("the RDMA link to {} was set up out of order", format_ranks({peer})));
  }

  std::optional<std::size_t> registration_allowance() const {
    const std::optional<std::size_t> limit_bytes = device_.api().locked_limit_bytes();
    if (!limit_bytes) return {};
    return *limit_bytes - std::min(*limit_bytes, pool_.plan.pinned_bytes());
  }

  void watch(int source) {
    epoll_event event{.events = EPOLLIN};
    if (::epoll_ctl(events_.get(), EPOLL_CTL_ADD, source, &event) != 0) {
      throw_system_error("watch the RDMA device's events");
    }
  }

  std::uint32_t index_of(int peer) const {
    const auto found = indices_.find(peer);
    if (found == indices_.end()) throw_out_of_order(peer);
    return found->second;
  }

  // The first serves the links that were planned. Each further one doubles the number, as far as
  // the device allows, so that a poll has few to visit.
  void add_completion_queue() {
    const PoolPlan& plan = pool_.plan;
    const std::size_t room =
        static_cast<std::size_t>(device_.limits().max_cqe) - plan.completions(0);
    const std::size_t most = room / (plan.completions(1) - plan.completions(0));
    const std::size_t links =
        std::max<std::size_t>(std::min(queues_.empty() ? plan.links : served_links_, most), 1);
    watch(queues_.emplace_back(device_, plan.completions(links)).descriptor());
    dispatcher_.add(queues_.back());
    served_links_ += links;
  }

  Device device_;
  const Protocol protocol_;
  Pool pool_;
  Dispatcher dispatcher_;
  Registry registry_;
  Descriptor events_;
  VerbsTraffic traffic_;

  // Shared with the control thread. Deques keep their elements in place.
  mutable std::mutex mutex_;
  std::deque<CompletionQueue> queues_;
  std::size_t served_links_ = 0;
  std::deque<Connection> connections_;
  std::map<int, std::uint32_t> indices_;
};

}  // namespace

std::unique_ptr<VerbsTransport> VerbsTransport::open(const VerbsSettings& settings,
                                                     Protocol protocol, int expected_peers,
                                                     const std::optional<RdmaChoice>& choice,
                                                     VerbsApi& api) {
  const RdmaPort port = choice ? choice->port() : RdmaChoice(settings, api).port();
  return std::make_unique<DeviceTransport>(settings, protocol, std::max(expected_peers, 1), port,
                                           api);
}

}  // namespace ringrun::detail
