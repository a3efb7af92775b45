#include "transport/verbs/transport.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "base/text.hpp"
#include "transport/verbs/link.hpp"
#include "transport/verbs/pathfinder.hpp"
#include "transport/verbs/peer_paths.hpp"

namespace ringrun::detail {
namespace {

int least_limit(const Rails& rails, int ibv_device_attr::*limit) {
  int least = INT32_MAX;
  for (const Rail& rail : rails) least = std::min(least, rail.device->limits().*limit);
  return least;
}

// Keeps as many of the rails as the plan has room for.
PoolPlan plan_rails(Rails& rails, int peers, Protocol protocol,
                    const VerbsSurroundings& surroundings) {
  PoolDemand demand{.peers = static_cast<std::uint32_t>(peers),
                    .protocol = protocol,
                    .locked_limit_bytes = rails.front().device->api().locked_limit_bytes(),
                    .max_message_bytes = UINT32_MAX,
                    .max_shared_receives = 0,
                    .rails = static_cast<std::uint32_t>(rails.size())};
  if (least_limit(rails, &ibv_device_attr::max_srq) > 0) {
    // A completion queue must hold the whole shared queue, and have room left for sends.
    demand.max_shared_receives =
        static_cast<std::uint32_t>(std::min(least_limit(rails, &ibv_device_attr::max_srq_wr),
                                            least_limit(rails, &ibv_device_attr::max_cqe) / 2));
  }
  for (const Rail& rail : rails) {
    const Device& device = *rail.device;
    demand.max_message_bytes = std::min(demand.max_message_bytes, device.port().max_message_bytes);
    demand.mailboxes =
        std::max(demand.mailboxes, static_cast<std::uint32_t>(device.partitions().size()));
  }
  const PoolPlan plan = plan_pool(demand);
  keep_rails(rails, plan.rails);
  if (rails.size() == 1 && demand.rails > 1 && surroundings.warn) {
    surroundings.warn(
        "RDMA rails that do not fit",
        fmt::format(
            "on {}, a rank's locked memory has room for only one rail with {} peers, so all "
            "ranks take {}, and none can fail over{}",
            surroundings.host, peers, describe_rails(rails),
            demand.locked_limit_bytes ? "; raise `ulimit -l`" : ""));
  }
  return plan;
}

class RailsTransport final : public VerbsTransport {
 public:
  RailsTransport(Rails rails, Protocol protocol, int expected_peers, VerbsSurroundings surroundings,
                 VerbsApi& api)
      : api_(api),
        surroundings_(std::move(surroundings)),
        rails_(std::move(rails)),
        protocol_(protocol),
        pool_(rails_, plan_rails(rails_, expected_peers, protocol, surroundings_)),
        registry_(rails_, registration_allowance(), surroundings_.log),
        dispatcher_(rails_, pool_),
        pathfinder_(rails_, api) {}

  std::string make_offer(int peer, const std::string& local_address) override {
    const std::lock_guard lock(mutex_);
    if (connections_.contains(peer)) throw_out_of_order(peer);
    const auto index = static_cast<std::uint32_t>(connections_.size());
    if (index == served_links_) add_completion_queues();
    Connection made{.supplies = {rails_, pool_, latest_queues_, index, local_address}};
    made.offer = offer_for(made.supplies);
    if (rails_.size() == 1) {
      made.first_leg =
          std::make_shared<Leg>(made.supplies, 0, leg_timeout_seconds(surroundings_, false));
      made.offer.rails[0].address = made.first_leg->pair.local();
      made.inline_bytes = made.first_leg->pair.inline_bytes();
    } else {
      made.inline_bytes = common_inline_bytes(made.supplies);
    }
    return connections_.emplace(peer, std::move(made)).first->second.offer.text();
  }

  void take_offer(int peer, std::string_view text) override {
    std::unique_lock lock(mutex_);
    Connection& connection = connection_to(peer);
    if (connection.paths) throw_out_of_order(peer);
    try {
      const LinkOffer other = LinkOffer::parse(text);
      connection.paths = std::make_unique<PeerPaths>(connection.supplies, connection.offer, other,
                                                     peer, surroundings_, pathfinder_, dispatcher_);
      connection.link = std::make_unique<VerbsLink>(
          terms_of(connection.offer, other, connection.inline_bytes), peer, protocol_,
          *connection.paths, pool_, dispatcher_, registry_, traffic_);
      lock.unlock();  // connecting can take seconds
      connection.paths->start(*connection.link, std::move(connection.first_leg));
    } catch (const Error& error) {
      throw Error(error.fault(),
                  fmt::format("no RDMA link to {}: {}", format_ranks({peer}), error.what()), {},
                  peer);
    }
  }

  std::string describe(int peer) const override {
    const std::lock_guard lock(mutex_);
    const auto found = connections_.find(peer);
    if (found == connections_.end() || !found->second.paths) return describe_rails(rails_);
    return found->second.paths->describe();
  }

  VerbsLink& link(int peer) override {
    std::unique_lock lock(mutex_);
    VerbsLink* const found = connection_to(peer).link.get();
    if (found == nullptr) throw_out_of_order(peer);
    lock.unlock();
    dispatcher_.adopt();
    return *found;
  }

  void register_memory(const void* data, std::size_t bytes) override { registry_.add(data, bytes); }
  bool deregister_memory(const void* data) noexcept override { return registry_.remove(data); }
  RemoteKeys expose_memory(void* data, std::size_t bytes) override {
    return registry_.expose(data, bytes);
  }
  void withdraw_memory(const RemoteKeys& keys) noexcept override { registry_.withdraw(keys); }
  RemoteAccess& remote_access(int peer) override { return link(peer); }
  VerbsTraffic traffic() const noexcept override { return traffic_; }

  bool poll() override { return dispatcher_.poll(); }
  int descriptor() const noexcept override { return dispatcher_.descriptor(); }
  void arm() override { dispatcher_.arm(); }
  void disarm() override { dispatcher_.disarm(); }

 private:
  struct Connection {
    LegSupplies supplies;
    LinkOffer offer{};
    std::uint32_t inline_bytes = 0;
    std::shared_ptr<Leg> first_leg{};
    // These two are null until the peer's offer is taken.
    std::unique_ptr<PeerPaths> paths{};
    std::unique_ptr<VerbsLink> link{};
  };

  [[noreturn]] static void throw_out_of_order(int peer) {
    throw Error(Fault::internal,
                fmt::format("the RDMA link to {} was set up out of order", format_ranks({peer})));
  }

  std::optional<std::size_t> registration_allowance() const {
    const std::optional<std::size_t> limit_bytes = api_.locked_limit_bytes();
    if (!limit_bytes) return {};
    return *limit_bytes - std::min(*limit_bytes, pool_.plan.locked_bytes());
  }

  Connection& connection_to(int peer) {
    const auto found = connections_.find(peer);
    if (found == connections_.end()) throw_out_of_order(peer);
    return found->second;
  }

  LinkOffer offer_for(const LegSupplies& supplies) {
    LinkOffer offer{.geometry = pool_.plan.geometry,
                    .staging = pool_.areas.exposed(),
                    .areas = pool_.plan.areas,
                    .link_index = supplies.link_index,
                    .token = api_.random_number() >> 1};
    for (std::size_t index = 0; index < rails_.size(); ++index) {
      const Rail& rail = rails_[index];
      OfferedRail& offered = offer.rails.emplace_back();
      offered.place = rail.place;
      offered.is_near = rail.is_near;
      offered.address = address_of(*rail.device, supplies.local_address);
      for (const Mailbox& mailbox : pathfinder_.mailboxes(index)) {
        offered.mailboxes.push_back(mailbox.number());
      }
    }
    return offer;
  }

  // A request may be sent again by any rail. Only a queue pair tells a device's limit.
  std::uint32_t common_inline_bytes(const LegSupplies& supplies) {
    if (inline_bytes_) return *inline_bytes_;
    std::uint32_t least_bytes = kMaxInlineBytes;
    for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
      least_bytes = std::min(least_bytes, Leg(supplies, rail, 1).pair.inline_bytes());
    }
    return inline_bytes_.emplace(least_bytes);
  }

  static LinkTerms terms_of(const LinkOffer& own, const LinkOffer& other,
                            std::uint32_t inline_bytes) {
    const Geometry& here = own.geometry;
    const Geometry& there = other.geometry;
    return {.index = own.link_index,
            .geometry = {std::min(here.window, there.window),
                         std::min(here.eager_bytes, there.eager_bytes),
                         std::min(here.frame_bytes, there.frame_bytes)},
            .inline_bytes = inline_bytes,
            .own_area = own.first_area(),
            .peer_areas = {other.staging, other.areas, there.area_bytes(), other.first_area()}};
  }

  // The first serve the links that were planned. Each further set doubles the number, as far as the
  // devices allow, so that a poll has few to visit.
  void add_completion_queues() {
    const PoolPlan& plan = pool_.plan;
    const std::size_t room =
        static_cast<std::size_t>(least_limit(rails_, &ibv_device_attr::max_cqe)) -
        plan.completions(0);
    const std::size_t most = room / (plan.completions(1) - plan.completions(0));
    const std::size_t links =
        std::max<std::size_t>(std::min(queues_.empty() ? plan.links : served_links_, most), 1);
    for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
      if (rails_[rail].device->has_failed() && latest_queues_[rail] != nullptr) continue;
      latest_queues_[rail] = &queues_.emplace_back(*rails_[rail].device, plan.completions(links));
      dispatcher_.add(rail, queues_.back());
    }
    served_links_ += links;
  }

  VerbsApi& api_;
  const VerbsSurroundings surroundings_;
  Rails rails_;
  const Protocol protocol_;
  Pool pool_;
  Registry registry_;
  VerbsTraffic traffic_;

  // Shared with the control thread.
  mutable std::mutex mutex_;
  std::deque<CompletionQueue> queues_;
  std::array<CompletionQueue*, kMaxRails> latest_queues_{};
  std::size_t served_links_ = 0;
  std::optional<std::uint32_t> inline_bytes_;
  std::map<int, Connection> connections_;

  // Last, since the one may hold legs, and the other's thread uses all the rest.
  Dispatcher dispatcher_;
  Pathfinder pathfinder_;
};

}  // namespace

std::unique_ptr<VerbsTransport> VerbsTransport::open(const VerbsSettings& settings,
                                                     Protocol protocol, int expected_peers,
                                                     const std::optional<RdmaChoice>& choice,
                                                     VerbsApi& api,
                                                     VerbsSurroundings surroundings) {
  const RdmaChoice chosen = choice ? *choice : RdmaChoice(settings, api);
  Rails rails =
      open_rails(chosen.ports(), settings, surroundings.whereabouts, api, surroundings.log);
  if (!chosen.reason().empty() && surroundings.warn) {
    surroundings.warn("RDMA devices that are left out",
                      fmt::format("on {}, {}; the job goes on over the other RDMA devices",
                                  surroundings.host, chosen.reason()));
  }
  return std::make_unique<RailsTransport>(std::move(rails), protocol, std::max(expected_peers, 1),
                                          std::move(surroundings), api);
}

}  // namespace ringrun::detail
