// Cut cables, packets that come late, and the datagrams and threads by which ranks recover.
#include <cmath>
#include <cstring>

#include "tests/transport/verbs/model.hpp"

namespace ringrun::detail::model {

void PeerInfo::cut(bool takes_port_down) {
  is_cut = true;
  if (!takes_port_down) return;
  spec.state = IBV_PORT_DOWN;
  Host::raise_event(*this, IBV_EVENT_PORT_ERR);
}

void PeerInfo::mend() {
  is_cut = false;
  if (std::exchange(spec.state, IBV_PORT_ACTIVE) != IBV_PORT_ACTIVE) {
    Host::raise_event(*this, IBV_EVENT_PORT_ACTIVE);
  }
}

Chore::Chore(Host& owner, std::function<Instant()> work) : host(owner), step(std::move(work)) {
  host.fabric().chores_.push_back(this);
}

Chore::~Chore() { std::erase(host.fabric().chores_, this); }

std::unique_ptr<Background> Host::run_in_background(const std::vector<int>& /*descriptors*/,
                                                    std::function<Instant()> step) {
  return std::make_unique<Chore>(*this, std::move(step));
}

std::uint64_t Host::random_number() {
  const std::lock_guard lock(fabric_.mutex_);
  return std::uniform_int_distribution<std::uint64_t>()(fabric_.random_);
}

// Nothing, while the request is tried again.
std::optional<ibv_wc_status> Fabric::await_answer(Pair& pair) {
  if (!pair.unanswered_since) pair.unanswered_since = now();
  const std::chrono::duration<double> tried = now() - *pair.unanswered_since;
  if (tried.count() < std::ldexp(4.096e-6, pair.setup.timeout) * (pair.setup.retry_cnt + 1)) {
    return {};
  }
  return IBV_WC_RETRY_EXC_ERR;
}

// Those that come at once stand for requests whose acknowledgements were lost.
void Fabric::keep_strays(const Pair& pair) {
  if (!keeps_strays || pair.qp_type != IBV_QPT_RC) return;
  Pair& stray = strays_.emplace_back(pair);
  stray.is_stray = true;
  std::deque<Send>& sends = stray.sends;
  sends.erase(sends.begin(),
              sends.begin() + static_cast<std::ptrdiff_t>(pair.sends_executed - pair.sends_freed));
  sends.resize(random_() % (sends.size() + 1));
  std::erase_if(sends, [](const Send& send) { return send.work.opcode == IBV_WR_RDMA_READ; });
  for (Send& send : sends) send.spans.clear();
  stray.unanswered_since = now() + (random_() % 2 == 0 ? 0 : random_() % 30) * kTick;
}

void Fabric::run_strays() {
  for (Pair& stray : strays_) {
    while (!stray.sends.empty() && stray.unanswered_since.value_or(now()) <= now()) {
      const std::optional<ibv_wc_status> status = deliver(stray, stray.sends.front());
      if (!status) break;
      strays_landed += status == IBV_WC_SUCCESS ? 1 : 0;
      require(status == IBV_WC_SUCCESS || status == IBV_WC_RETRY_EXC_ERR,
              "a late request finds its memory, or no queue pair");
      status == IBV_WC_SUCCESS ? stray.sends.pop_front() : stray.sends.clear();
    }
  }
  std::erase_if(strays_, [](const Pair& stray) { return stray.sends.empty(); });
}

ibv_ah* Host::create_ah(ibv_pd* domain, ibv_ah_attr& attributes) {
  const std::lock_guard lock(fabric_.mutex_);
  const PeerInfo& own = card_of(domain->context);
  if (own.is_cut && own.spec.layer == LinkLayer::ethernet) return refuse<ibv_ah>(ETIMEDOUT);
  const auto is_neighbour = [&](const Pair& pair) {
    const DeviceSpec& other = card_of(pair.context).spec;
    return other.network == own.spec.network &&
           std::ranges::any_of(other.gids, [&](const GidSpec& gid) {
             return std::ranges::equal(gid_of(gid).raw, attributes.grh.dgid.raw);
           });
  };
  if (fabric_.seeks_neighbours && std::ranges::none_of(fabric_.datagram_pairs_, is_neighbour)) {
    Instant& blocked_until = fabric_.running_chore_->blocked_until;
    blocked_until = std::max(blocked_until, now()) + std::chrono::seconds(1);
    return refuse<ibv_ah>(ETIMEDOUT);
  }
  ++domain->handle;
  return new Route{{domain->context, domain, 0}, attributes};
}

void Host::destroy(ibv_ah* route) noexcept {
  const std::lock_guard lock(fabric_.mutex_);
  for (const Pair* pair : fabric_.datagram_senders_) {
    const auto uses_it = [&](const Send& send) { return send.work.wr.ud.ah == route; };
    fabric_.require(std::ranges::none_of(pair->sends, uses_it), "a route outlives its datagrams");
  }
  --route->pd->handle;
  delete static_cast<Route*>(route);
}

int Fabric::modify_datagram_pair(Pair& pair, const ibv_qp_attr& attributes, int mask) {
  constexpr std::array<int, 4> kMasks{0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0,
                                      IBV_QP_SQ_PSN};
  const ibv_qp_state state = attributes.qp_state;
  if (state > IBV_QPS_RTS || mask != (kMasks.at(state) | IBV_QP_STATE) ||
      (state != IBV_QPS_RESET && state != pair.state + 1)) {
    return EINVAL;
  }
  if (state == IBV_QPS_INIT) pair.setup = attributes;
  if (state == IBV_QPS_RESET) {
    std::erase(datagram_senders_, &pair);
    static_cast<Queue*>(pair.send_cq)->entries.clear();
    pair.sends.clear();
    pair.receives.clear();
    pair.sends_freed = pair.sends_executed;
  }
  pair.state = state;
  return 0;
}

// As on Soft-RoCE, a send from a port that is down breaks the queue pair.
void Fabric::send_datagram(Pair& pair) {
  if (before_packet) before_packet();
  const Send& send = pair.sends[pair.sends_executed++ - pair.sends_freed];
  const PeerInfo& card = card_of(pair.context);
  const bool fails = pair.state == IBV_QPS_ERR || card.spec.state != IBV_PORT_ACTIVE;
  require(covers(pair.pd, send.spans.at(0), 0, false), "a datagram is sent from pinned memory");
  ++datagrams_sent;
  if (!fails && !card.is_cut && random_() % 100 >= lost_datagrams_percent) {
    Datagram& datagram = datagrams_.emplace_back();
    datagram.from.context = pair.context;
    datagram.from.setup = pair.setup;
    datagram.route = static_cast<Route*>(send.work.wr.ud.ah)->attributes;
    datagram.send = send;
  }
  complete(pair.send_cq,
           {bare_completion(pair, send.work.wr_id, fails ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_SUCCESS),
            &pair, nullptr, pair.sends_executed});
  if (fails) break_pair(pair);
}

void Fabric::deliver_datagram(const Datagram& datagram) {
  const auto found = pair_of_number_.find(datagram.send.work.wr.ud.remote_qpn);
  if (found == pair_of_number_.end()) return;
  Pair& peer = *found->second;
  const PeerInfo& card = card_of(peer.context);
  const auto is_addressed = [&](const GidSpec& gid) {
    return leads_to(datagram.from, datagram.route, peer, &gid);
  };
  if (card.is_cut || peer.state != IBV_QPS_RTS || peer.receives.empty() ||
      peer.setup.qkey != datagram.send.work.wr.ud.remote_qkey ||
      std::ranges::none_of(card.spec.gids, is_addressed)) {
    return;
  }
  const Receive receive = peer.receives.front();
  peer.receives.pop_front();
  ibv_wc entry = bare_completion(peer, receive.id, IBV_WC_SUCCESS);
  entry.opcode = IBV_WC_RECV;
  entry.byte_len = static_cast<std::uint32_t>(sizeof(ibv_grh) + datagram.send.payload.size());
  require(entry.byte_len <= receive.span.length, "a receive has room for a route header");
  complete(peer.recv_cq,
           {entry,
            &peer,
            nullptr,
            0,
            {{memory_at(receive.span, false) + sizeof(ibv_grh), datagram.send.payload}}});
}

void Fabric::run_datagrams() {
  for (Pair* pair : std::exchange(datagram_senders_, {})) send_datagram(*pair);
  std::erase_if(datagrams_, [this](const Datagram& datagram) {
    if (random_() % 2 == 0) return false;
    deliver_datagram(datagram);
    return lost_datagrams_percent == 0 || random_() % 8 != 0;  // a bad network also doubles some
  });
}

}  // namespace ringrun::detail::model
