#include <sys/eventfd.h>

#include <cstring>
#include <utility>

#include "tests/transport/verbs/model.hpp"

namespace ringrun::detail::model {
namespace {

constexpr std::size_t kBytesInCompletion = 64;

Fabric& fabric_of(const ibv_context* context) { return card_of(context).host->fabric(); }

const GidSpec* source_gid(const Pair& pair, const ibv_ah_attr& route) {
  for (const GidSpec& gid : card_of(pair.context).spec.gids) {
    if (gid.index == route.grh.sgid_index) return &gid;
  }
  return nullptr;
}

bool reaches(const Pair& from, const Pair& to) {
  return from.setup.dest_qp_num == to.qp_num && from.setup.path_mtu == to.setup.path_mtu &&
         leads_to(from, from.setup.ah_attr, to, source_gid(to, to.setup.ah_attr));
}

}  // namespace

ibv_wc bare_completion(const Pair& pair, std::uint64_t id, ibv_wc_status status) {
  ibv_wc entry;
  std::memset(&entry, 0xa7, sizeof entry);
  entry.wr_id = id;
  entry.status = status;
  entry.qp_num = pair.qp_num;
  entry.vendor_err = 0;
  return entry;
}

bool leads_to(const Pair& from, const ibv_ah_attr& route, const Pair& to,
              const GidSpec* destination) {
  const DeviceSpec& target = card_of(to.context).spec;
  const GidSpec* const source = source_gid(from, route);
  if (source == nullptr || destination == nullptr || source->type != destination->type)
    return false;
  if (source->is_foreign || destination->is_foreign) return false;
  if (card_of(from.context).spec.network != target.network) return false;

  const bool is_infiniband = target.layer == LinkLayer::infiniband;
  const DeviceSpec& origin = card_of(from.context).spec;
  const ibv_gid here = gid_of(*source);
  const ibv_gid there = gid_of(*destination);
  const bool same_subnet = target.routed_subnet != 0
                               ? origin.routed_subnet == target.routed_subnet
                               : std::memcmp(here.raw, there.raw, is_infiniband ? 8 : 15) == 0;
  const bool is_floating = !same_subnet && target.floating_lid != 0;
  if (is_infiniband && route.dlid != (is_floating ? target.floating_lid : target.lid)) return false;
  const int own_key = origin.partition_keys[from.setup.pkey_index];
  const int other_key = target.partition_keys[to.setup.pkey_index];
  if (((own_key ^ other_key) & 0x7fff) != 0 || ((own_key | other_key) & 0x8000) == 0) return false;
  if (route.is_global == 0) return same_subnet && !target.needs_global_route;
  return std::memcmp(route.grh.dgid.raw, there.raw, sizeof there.raw) == 0 &&
         (same_subnet || (route.grh.hop_limit > 1 && source->type != IBV_GID_TYPE_ROCE_V1));
}

void Fabric::require(bool condition, const char* rule) {
  if (!condition && std::ranges::count(violations, rule) == 0) violations.emplace_back(rule);
}

bool Fabric::covers(const ibv_pd* domain, const ibv_sge& span, unsigned access, bool remote) const {
  const auto found = regions_.find(remote ? ~span.lkey : span.lkey);
  if (found == regions_.end()) return false;
  const Region& region = found->second;
  const std::uint64_t start = region.address;
  return region.pd == domain && (region.access & access) == access && span.addr >= start &&
         span.addr + span.length <= start + region.length;
}

std::byte* Fabric::memory_at(const ibv_sge& span, bool remote) const {
  const auto found = regions_.find(remote ? ~span.lkey : span.lkey);
  if (found == regions_.end() || found->second.dma_buf.data() == nullptr)
    return reinterpret_cast<std::byte*>(span.addr);
  const Region& region = found->second;
  return region.dma_buf.data() + reinterpret_cast<std::uintptr_t>(region.addr) +
         (span.addr - region.address);
}

int Fabric::post_send(ibv_qp* queue_pair, ibv_send_wr* work, ibv_send_wr** /*refused*/) {
  Fabric& fabric = fabric_of(queue_pair->context);
  const std::lock_guard lock(fabric.mutex_);
  Pair& pair = *static_cast<Pair*>(queue_pair);
  fabric.require(work->next == nullptr, "requests are posted singly");
  if (pair.state < IBV_QPS_RTS) return EINVAL;
  if (card_of(pair.context).is_removed) return EIO;

  Send send{*work, {work->sg_list, work->sg_list + work->num_sge}};
  for (const ibv_sge& span : send.spans) {
    fabric.require(span.length > 0, "no span is empty, since that means 2 GiB to some devices");
    const std::size_t before = send.payload.size();
    send.payload.resize(before + span.length);
    std::memcpy(send.payload.data() + before, fabric.memory_at(span, false), span.length);
  }
  const bool is_inline = (work->send_flags & IBV_SEND_INLINE) != 0;
  // mlx5 gives the same answer to all three.
  if (pair.sends.size() == pair.limits.max_send_wr ||
      send.spans.size() > pair.limits.max_send_sge ||
      (is_inline && send.payload.size() > pair.limits.max_inline_data)) {
    fabric.require(false, "a request fits its queue and the queue's limits");
    return ENOMEM;
  }
  if (is_inline) send.spans.clear();
  if (pair.qp_type == IBV_QPT_UD) {
    pair.sends.push_back(std::move(send));
    fabric.datagram_senders_.push_back(&pair);
    return 0;
  }
  ++fabric.requests[work->opcode];
  fabric.inline_requests += is_inline ? 1 : 0;
  fabric.signalled_requests += (work->send_flags & IBV_SEND_SIGNALED) != 0 ? 1 : 0;
  pair.sends.push_back(std::move(send));
  return 0;
}

int Fabric::post_receive(ibv_qp* queue_pair, ibv_recv_wr* work, ibv_recv_wr** /*refused*/) {
  Fabric& fabric = fabric_of(queue_pair->context);
  const std::lock_guard lock(fabric.mutex_);
  Pair& pair = *static_cast<Pair*>(queue_pair);
  if (pair.state == IBV_QPS_RESET || pair.srq != nullptr) return EINVAL;
  if (card_of(pair.context).is_removed) return EIO;
  if (pair.receives.size() == pair.limits.max_recv_wr) return ENOMEM;
  pair.receives.push_back({work->wr_id, work->num_sge == 0 ? ibv_sge{} : *work->sg_list});
  if (pair.state == IBV_QPS_ERR) fabric.flush_receives(pair);
  return 0;
}

int Fabric::post_shared_receive(ibv_srq* shared_queue, ibv_recv_wr* work,
                                ibv_recv_wr** /*refused*/) {
  const std::lock_guard lock(fabric_of(shared_queue->context).mutex_);
  SharedQueue& queue = *static_cast<SharedQueue*>(shared_queue);
  if (card_of(queue.context).is_removed) return EIO;
  if (queue.places_used == queue.depth) return ENOMEM;
  ++queue.places_used;
  queue.receives.push_back({work->wr_id, *work->sg_list});
  return 0;
}

void Fabric::free_sends(Pair& pair, std::uint64_t end) {
  for (; pair.sends_freed < end; ++pair.sends_freed, pair.sends.pop_front()) {
    const Send& send = pair.sends.front();
    if (send.work.opcode == IBV_WR_RDMA_READ) continue;
    const std::byte* posted = send.payload.data();
    for (const ibv_sge& span : send.spans) {
      require(pair.state == IBV_QPS_ERR ||
                  std::memcmp(posted, memory_at(span, false), span.length) == 0,
              "a buffer is unchanged until its completion is polled");
      posted += span.length;
    }
  }
}

int Fabric::poll(ibv_cq* completion_queue, int most, ibv_wc* entries) {
  Fabric& fabric = fabric_of(completion_queue->context);
  const std::lock_guard lock(fabric.mutex_);
  std::deque<Completion>& waiting = static_cast<Queue*>(completion_queue)->entries;
  int count = 0;
  for (; count < most && !waiting.empty(); ++count, waiting.pop_front()) {
    const Completion& completion = waiting.front();
    for (const Landing& landing : completion.landings) {
      if (landing.bytes.empty()) continue;
      std::memcpy(landing.place, landing.bytes.data(), landing.bytes.size());
    }
    if (completion.pair != nullptr)
      fabric.free_sends(*completion.pair, completion.frees_sends_below);
    if (completion.shared != nullptr) --completion.shared->places_used;
    entries[count] = completion.entry;
  }
  return count;
}

int Fabric::notify(ibv_cq* completion_queue, int /*solicited_only*/) {
  const std::lock_guard lock(fabric_of(completion_queue->context).mutex_);
  if (card_of(completion_queue->context).is_removed) return EIO;
  static_cast<Queue*>(completion_queue)->armed = true;
  return 0;
}

void Fabric::complete(ibv_cq* completion_queue, Completion completion) {
  Queue& queue = *static_cast<Queue*>(completion_queue);
  if (queue.entries.size() == static_cast<std::size_t>(queue.cqe)) {
    require(false, "a completion queue is never overrun");
    Host::raise_event(card_of(queue.context), IBV_EVENT_CQ_ERR);
    return;
  }
  queue.entries.push_back(std::move(completion));
  if (!std::exchange(queue.armed, false)) return;
  ::eventfd_write(queue.channel->fd, 1);
  card_of(queue.context).host->has_mail |= queue.serves_datagrams;
}

void Fabric::flush_receives(Pair& pair) {
  for (; !pair.receives.empty(); pair.receives.pop_front()) {
    complete(pair.recv_cq, {bare_completion(pair, pair.receives.front().id, IBV_WC_WR_FLUSH_ERR),
                            &pair, static_cast<SharedQueue*>(pair.srq)});
  }
}

void Fabric::break_pair(Pair& pair) {
  if (pair.state == IBV_QPS_ERR) return;
  keep_strays(pair);
  pair.state = IBV_QPS_ERR;
  PeerInfo& card = card_of(pair.context);
  if (pair.srq != nullptr && card.spec.reports_last_receive) {
    Host::raise_event(card, IBV_EVENT_QP_LAST_WQE_REACHED, &pair);
  } else {
    flush_receives(pair);
  }
}

Pair* Fabric::find_peer(const Pair& pair) {
  const auto found = pair_of_number_.find(pair.setup.dest_qp_num);
  if (found == pair_of_number_.end()) return nullptr;
  Pair& peer = *found->second;
  require(peer.state >= IBV_QPS_RTR || peer.has_old_number,
          "nothing is sent before the peer is ready");
  const bool answers = (peer.state == IBV_QPS_RTR || peer.state == IBV_QPS_RTS) &&
                       peer.setup.rq_psn == pair.setup.sq_psn && reaches(pair, peer) &&
                       reaches(peer, pair);
  return answers && !drops_packets ? &peer : nullptr;
}

// Nothing, while the request must be tried again.
std::optional<ibv_wc_status> Fabric::find_receive(const Pair& pair, Pair& peer, const Send& send) {
  if (!peer.receives.empty()) return IBV_WC_SUCCESS;
  SharedQueue* const shared = static_cast<SharedQueue*>(peer.srq);
  if (shared != nullptr && !shared->receives.empty()) {
    peer.receives.push_back(shared->receives.front());
    shared->receives.pop_front();
    const bool has_more_packets = send.work.opcode != IBV_WR_RDMA_WRITE_WITH_IMM &&
                                  send.payload.size() > 128U << pair.setup.path_mtu;
    return has_more_packets ? std::nullopt : std::optional(IBV_WC_SUCCESS);
  }
  require(may_find_no_receive, "every message finds a receive posted");
  ++not_ready_answers;
  return pair.setup.rnr_retry == 7 ? std::nullopt : std::optional(IBV_WC_RNR_RETRY_EXC_ERR);
}

ibv_wc_status Fabric::read(Pair& pair, Pair& peer, const Send& send) {
  require(pair.setup.max_rd_atomic > 0 && pair.setup.max_rd_atomic <= peer.setup.max_dest_rd_atomic,
          "no more reads are in flight than the peer serves");
  require((send.work.send_flags & IBV_SEND_INLINE) == 0, "a read is not inline");
  const ibv_sge source{send.work.wr.rdma.remote_addr,
                       static_cast<std::uint32_t>(send.payload.size()), send.work.wr.rdma.rkey};
  if ((peer.setup.qp_access_flags & IBV_ACCESS_REMOTE_READ) == 0 ||
      !covers(peer.pd, source, IBV_ACCESS_REMOTE_READ, true)) {
    break_pair(peer);
    return IBV_WC_REM_ACCESS_ERR;
  }
  const auto land_if_written = [](const Landing& landing) {
    if (landing.is_of_plain_write) std::ranges::copy(landing.bytes, landing.place);
    return landing.is_of_plain_write;
  };
  for (Completion& waiting : static_cast<Queue*>(peer.recv_cq)->entries) {
    if (waiting.pair == &peer) std::erase_if(waiting.landings, land_if_written);
  }
  std::erase_if(peer.landings, land_if_written);

  const std::byte* next = memory_at(source, true);
  for (const ibv_sge& span : send.spans) {
    if (!covers(pair.pd, span, IBV_ACCESS_LOCAL_WRITE, false)) return IBV_WC_LOC_PROT_ERR;
    pair.read_landings.push_back({memory_at(span, false), {next, next + span.length}});
    next += span.length;
  }
  return IBV_WC_SUCCESS;
}

std::optional<ibv_wc_status> Fabric::deliver(Pair& pair, const Send& send) {
  const std::vector<std::byte>& payload = send.payload;
  if (payload.size() > card_of(pair.context).spec.max_message_bytes) return IBV_WC_LOC_LEN_ERR;
  for (const ibv_sge& span : send.spans) {
    if (!covers(pair.pd, span, 0, false)) return IBV_WC_LOC_PROT_ERR;
  }
  Pair* const peer = find_peer(pair);
  if (peer == nullptr) return IBV_WC_RETRY_EXC_ERR;
  if (payload.size() >
          std::min(longest_passing_bytes, card_of(pair.context).longest_passing_bytes) ||
      (!pair.is_stray && (card_of(pair.context).is_cut || card_of(peer->context).is_cut))) {
    return await_answer(pair);
  }
  pair.unanswered_since.reset();
  if (payload.size() > card_of(peer->context).spec.max_message_bytes) return IBV_WC_REM_INV_REQ_ERR;

  const ibv_wr_opcode opcode = send.work.opcode;
  if (opcode == IBV_WR_RDMA_READ) return read(pair, *peer, send);
  const auto length = static_cast<std::uint32_t>(payload.size());
  if (opcode != IBV_WR_RDMA_WRITE) {
    if (const auto status = find_receive(pair, *peer, send); status != IBV_WC_SUCCESS)
      return status;
  }
  const bool is_write = opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const ibv_sge target =
      is_write ? ibv_sge{send.work.wr.rdma.remote_addr, length, send.work.wr.rdma.rkey}
               : peer->receives.front().span;
  if (is_write && ((peer->setup.qp_access_flags & IBV_ACCESS_REMOTE_WRITE) == 0 ||
                   !covers(peer->pd, target, IBV_ACCESS_REMOTE_WRITE, true))) {
    Host::raise_event(card_of(peer->context), IBV_EVENT_QP_ACCESS_ERR);
    break_pair(*peer);
    return IBV_WC_REM_ACCESS_ERR;
  }
  if (!is_write &&
      (length > target.length || !covers(peer->pd, target, IBV_ACCESS_LOCAL_WRITE, false))) {
    return IBV_WC_REM_INV_REQ_ERR;
  }

  const std::size_t late_bytes = is_write ? length / 2 : length <= kBytesInCompletion ? length : 0;
  std::byte* const place = memory_at(target, is_write);
  if (length > late_bytes)
    std::memcpy(place + late_bytes, &payload[late_bytes], length - late_bytes);
  const bool is_relaxed = is_write && covers(peer->pd, target, IBV_ACCESS_RELAXED_ORDERING, true);
  relaxed_writes += is_relaxed ? 1 : 0;
  peer->landings.insert(
      is_relaxed ? peer->landings.begin() : peer->landings.end(),
      {place, {payload.data(), payload.data() + late_bytes}, opcode == IBV_WR_RDMA_WRITE});
  if (opcode == IBV_WR_RDMA_WRITE) return IBV_WC_SUCCESS;

  ibv_wc entry = bare_completion(*peer, peer->receives.front().id, IBV_WC_SUCCESS);
  entry.opcode = is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
  entry.byte_len = length;
  entry.wc_flags = opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM;
  entry.imm_data = send.work.imm_data;
  peer->receives.pop_front();
  complete(peer->recv_cq, {entry, peer, static_cast<SharedQueue*>(peer->srq), 0,
                           std::exchange(peer->landings, {})});
  return IBV_WC_SUCCESS;
}

void Fabric::execute(Pair& pair) {
  const Send& send = pair.sends[pair.sends_executed - pair.sends_freed];
  if (before_packet && !pair.unanswered_since) before_packet();
  const std::optional<ibv_wc_status> status =
      pair.state == IBV_QPS_ERR ? IBV_WC_WR_FLUSH_ERR : deliver(pair, send);
  if (!status) return;
  if (status != IBV_WC_SUCCESS) break_pair(pair);
  ++pair.sends_executed;
  if (status == IBV_WC_SUCCESS) card_of(pair.context).sent_bytes += send.payload.size();
  if (status != IBV_WC_SUCCESS || (send.work.send_flags & IBV_SEND_SIGNALED) != 0) {
    complete(pair.send_cq, {bare_completion(pair, send.work.wr_id, *status), &pair, nullptr,
                            pair.sends_executed, std::exchange(pair.read_landings, {})});
  }
}

void Fabric::advance() {
  ++ticks_;
  std::unique_lock lock(mutex_);
  run_strays();
  run_pairs();
  run_datagrams();
  lock.unlock();
  const Instant time = now();
  // A chore may start another.
  for (std::size_t index = 0; index < chores_.size(); ++index) {
    Chore* const chore = running_chore_ = chores_[index];
    if (time < chore->blocked_until) continue;
    if (chore->is_woken || chore->host.has_mail || chore->due <= time) {
      chore->is_woken = chore->host.has_mail = false;
      chore->due = chore->step();
    }
  }
}

void Fabric::run_pairs() {
  for (Pair& pair : pairs) {
    const auto has_work = [&] {
      return pair.sends_executed - pair.sends_freed < pair.sends.size();
    };
    if (!has_work()) continue;
    // Mostly a trickle, and sometimes a burst that outruns any reposting.
    std::size_t turns = random_() % 16 == 0 ? 2 * pair.sends.size() : random_() % 3;
    const int answers_before = not_ready_answers;
    while (turns-- > 0 && has_work() && not_ready_answers == answers_before) execute(pair);
  }
}

}  // namespace ringrun::detail::model
