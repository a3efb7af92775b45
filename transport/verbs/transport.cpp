#include "transport/verbs/transport.hpp"

#include <fmt/format.h>
#include <sys/epoll.h>

#include <algorithm>
#include <deque>
#include <exception>
#include <map>
#include <mutex>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "transport/verbs/link.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kCompletionBatch = 32;
// A rank that never sleeps must still learn of a failed device, at the price of a system call.
constexpr std::uint32_t kIdlePollsPerEventCheck = 1 << 16;

class DeviceTransport final : public VerbsTransport {
 public:
  DeviceTransport(const VerbsSettings& settings, Protocol protocol, int expected_peers,
                  std::string_view local_address, VerbsApi& api)
      : device_(settings, local_address, api),
        protocol_(protocol),
        geometries_(plan_geometries(api.locked_limit_bytes(), expected_peers, protocol,
                                    device_.port().max_message_bytes)),
        links_per_queue_(std::clamp<std::size_t>(device_.limits().max_cqe / kCompletionsPerLink, 1,
                                                 expected_peers)),
        registry_(device_, registration_allowance(expected_peers)),
        events_(Descriptor::checked(::epoll_create1(EPOLL_CLOEXEC), "make an epoll set")) {
    watch(device_.event_descriptor());
  }

  std::string make_offer(int peer, const std::string& local_address) override {
    const std::lock_guard lock(mutex_);
    if (indices_.contains(peer)) throw_out_of_order(peer);
    const auto index = static_cast<std::uint32_t>(connections_.size());
    if (index / links_per_queue_ == queues_.size()) {
      watch(queues_.emplace_back(device_, links_per_queue_ * kCompletionsPerLink).descriptor());
    }
    connections_.push_back({make_endpoint(index, local_address), nullptr});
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
      link = std::make_unique<VerbsLink>(*connection.endpoint,
                                         accept_offer(*connection.endpoint, offer), peer, protocol_,
                                         registry_, traffic_);
    } catch (const Error& error) {
      throw Error(error.fault(),
                  fmt::format("no RDMA link to {}: {}", format_ranks({peer}), error.what()), {},
                  peer);
    }
    lock.lock();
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
    const std::uint32_t index = index_of(peer);
    adopt_links();
    if (links_[index] == nullptr) throw_out_of_order(peer);
    return *links_[index];
  }

  void register_memory(const void* data, std::size_t bytes) override { registry_.add(data, bytes); }
  bool deregister_memory(const void* data) noexcept override { return registry_.remove(data); }
  std::uint32_t expose_memory(void* data, std::size_t bytes) override {
    return registry_.expose(data, bytes);
  }
  void withdraw_memory(std::uint32_t key) noexcept override { registry_.withdraw(key); }
  RemoteAccess& remote_access(int peer) override { return link(peer); }
  VerbsTraffic traffic() const noexcept override { return traffic_; }

  bool poll() override {
    bool moved = !holding_links_.empty();
    while (!holding_links_.empty()) {
      VerbsLink* const held = holding_links_.back();
      holding_links_.pop_back();
      held->resume_write();
    }
    for (std::size_t queue = 0; queue < polled_queues_.size(); ++queue) {
      moved |= poll_queue(*polled_queues_[queue]);
    }
    if (!moved && ++idle_polls_ % kIdlePollsPerEventCheck == 0) device_.check_events();
    return moved;
  }

  int descriptor() const noexcept override { return events_.get(); }

  void arm() override {
    for (CompletionQueue* queue : polled_queues_) queue->arm();
  }

  void disarm() override {
    for (CompletionQueue* queue : polled_queues_) queue->disarm();
    device_.check_events();
  }

 private:
  struct Connection {
    std::unique_ptr<Endpoint> endpoint;
    std::unique_ptr<VerbsLink> link;  // null until the peer's offer is taken
  };

  [[noreturn]] static void throw_out_of_order(int peer) {
    throw Error(Fault::internal,
                fmt::format("the RDMA link to {} was set up out of order", format_ranks({peer})));
  }

  std::optional<std::size_t> registration_allowance(int expected_peers) const {
    const std::optional<std::size_t> limit_bytes = device_.api().locked_limit_bytes();
    if (!limit_bytes) return {};
    return spare_locked_bytes(*limit_bytes, geometries_.front(), expected_peers);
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

  std::unique_ptr<Endpoint> make_endpoint(std::uint32_t index, std::string_view local_address) {
    for (std::size_t choice = 0;; ++choice) {
      try {
        return std::make_unique<Endpoint>(device_, queues_.back(), geometries_[choice], index,
                                          local_address);
      } catch (const Error& error) {
        if (error.fault() != Fault::out_of_memory || choice + 1 == geometries_.size()) throw;
      }
    }
  }

  // Copies what the control thread has made into the owner's own tables. The mutex must be held.
  void adopt_links() {
    links_.resize(connections_.size());
    for (std::size_t index = 0; index < links_.size(); ++index) {
      links_[index] = connections_[index].link.get();
    }
    while (polled_queues_.size() < queues_.size()) {
      polled_queues_.push_back(&queues_[polled_queues_.size()]);
    }
  }

  // A peer may send before the owner has asked for its link.
  VerbsLink* link_at(std::uint32_t index) {
    if (index >= links_.size() || links_[index] == nullptr) {
      const std::lock_guard lock(mutex_);
      adopt_links();
    }
    return links_.at(index);
  }

  bool poll_queue(CompletionQueue& queue) {
    std::array<ibv_wc, kCompletionBatch> batch;
    const std::span<ibv_wc> completions = queue.poll(batch);
    // The other links' completions must not be lost with the first that fails.
    std::exception_ptr failure;
    for (const ibv_wc& completion : completions) {
      try {
        VerbsLink* const owner = link_at(WorkId::unpack(completion.wr_id).link);
        if (owner == nullptr) continue;
        owner->note_news();
        owner->complete(completion);
        if (owner->holds_write()) holding_links_.push_back(owner);
      } catch (const Error&) {
        if (!failure) failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return !completions.empty();
  }

  Device device_;
  const Protocol protocol_;
  const std::vector<Geometry> geometries_;
  const std::size_t links_per_queue_;
  Registry registry_;
  Descriptor events_;
  VerbsTraffic traffic_;

  // Shared with the control thread. Deques keep their elements in place.
  mutable std::mutex mutex_;
  std::deque<CompletionQueue> queues_;  // one, unless more peers come than were expected
  std::deque<Connection> connections_;
  std::map<int, std::uint32_t> indices_;

  // The owner's alone.
  std::vector<CompletionQueue*> polled_queues_;
  std::vector<VerbsLink*> links_;
  std::vector<VerbsLink*> holding_links_;  // that held a write in the latest poll
  std::uint32_t idle_polls_ = 0;
};

}  // namespace

std::unique_ptr<VerbsTransport> VerbsTransport::open(const VerbsSettings& settings,
                                                     Protocol protocol, int expected_peers,
                                                     std::string_view local_address,
                                                     VerbsApi& api) {
  return std::make_unique<DeviceTransport>(settings, protocol, std::max(expected_peers, 1),
                                           local_address, api);
}

}  // namespace ringrun::detail
