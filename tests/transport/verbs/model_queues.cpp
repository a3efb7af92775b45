// Making and destroying the model's queues. Each pins what mlx5's would.
#include <bit>

#include "base/mapping.hpp"
#include "tests/transport/verbs/model.hpp"

namespace ringrun::detail::model {
namespace {

std::size_t queue_bytes(std::size_t entries_bytes) {
  constexpr std::size_t kDoorbellBytes = 64;
  return round_up(entries_bytes, page_bytes()) + kDoorbellBytes;
}

// An entry has room for the longest header of any request, and then for spans or inline data.
std::size_t pair_bytes(const ibv_qp_cap& limits) {
  const std::size_t data_bytes = std::max(16 * limits.max_send_sge, 4 + limits.max_inline_data);
  const std::size_t send_bytes = std::bit_ceil(limits.max_send_wr * round_up(192 + data_bytes, 64));
  return queue_bytes(send_bytes +
                     (limits.max_recv_wr == 0 ? 0 : 16 * std::bit_ceil(limits.max_recv_wr)));
}

std::size_t completion_queue_bytes(std::size_t entries) {
  return queue_bytes(64 * std::bit_ceil(entries + 1));
}

std::size_t shared_queue_bytes(std::size_t entries) {
  return queue_bytes(32 * std::bit_ceil(entries + 1));
}

}  // namespace

ibv_cq* Host::create_cq(ibv_context* context, int entries, ibv_comp_channel* channel, int vector) {
  const std::lock_guard lock(fabric_.mutex_);
  if (entries > card_of(context).spec.max_completions) return refuse<ibv_cq>(EINVAL);
  if (vector >= context->num_comp_vectors) return refuse<ibv_cq>(EINVAL);
  if (!pin(completion_queue_bytes(entries))) return refuse<ibv_cq>(ENOMEM);
  ++objects_;
  Queue& queue = queues_.emplace_back();
  queue.context = context;
  queue.channel = channel;
  queue.cqe = entries;
  queue.vector = vector;
  ++channel->refcnt;
  return &queue;
}

ibv_srq* Host::create_srq(ibv_pd* domain, ibv_srq_init_attr& attributes) {
  const std::lock_guard lock(fabric_.mutex_);
  const std::uint32_t most = card_of(domain->context).spec.max_shared_receives;
  if (most == 0) return refuse<ibv_srq>(EOPNOTSUPP);
  if (attributes.attr.max_wr > most || attributes.attr.max_sge != 1) return refuse<ibv_srq>(EINVAL);
  if (!pin(shared_queue_bytes(attributes.attr.max_wr))) return refuse<ibv_srq>(ENOMEM);
  ++domain->handle;
  SharedQueue& queue = shared_queues.emplace_back();
  queue.context = domain->context;
  queue.pd = domain;
  queue.depth = attributes.attr.max_wr;
  return &queue;
}

ibv_qp* Host::create_qp(ibv_pd* domain, ibv_qp_init_attr& attributes) {
  const std::lock_guard lock(fabric_.mutex_);
  if (attributes.cap.max_inline_data > card_of(domain->context).spec.inline_bytes) {
    ++pairs_refused;
    return refuse<ibv_qp>(EINVAL);
  }
  if (attributes.srq != nullptr) attributes.cap.max_recv_wr = 0;
  if (!pin(pair_bytes(attributes.cap))) return refuse<ibv_qp>(ENOMEM);
  ++domain->handle;
  const bool is_reliable = attributes.qp_type == IBV_QPT_RC;
  std::list<Pair>& pairs = is_reliable ? fabric_.pairs : fabric_.datagram_pairs_;
  Pair& pair = pairs.emplace_back();
  pair.qp_type = attributes.qp_type;
  pair.context = domain->context;
  pair.pd = domain;
  pair.send_cq = attributes.send_cq;
  pair.recv_cq = attributes.recv_cq;
  pair.srq = attributes.srq;
  pair.has_old_number = is_reliable && freed_number_;
  pair.qp_num = pair.has_old_number ? *std::exchange(freed_number_, {}) : fabric_.next_number_++;
  pair.state = IBV_QPS_RESET;
  pair.limits = attributes.cap;
  fabric_.pair_of_number_[pair.qp_num] = std::prev(pairs.end());

  Queue& queue = *static_cast<Queue*>(pair.send_cq);
  queue.serves_datagrams = !is_reliable;
  queue.depths += pair.limits.max_send_wr + pair.limits.max_recv_wr;
  SharedQueue* const shared = static_cast<SharedQueue*>(pair.srq);
  if (shared != nullptr) ++shared->pairs;
  fabric_.require(
      std::cmp_less_equal(queue.depths + (shared != nullptr ? shared->depth : 0), queue.cqe),
      "a completion queue holds a flush of all its pairs");
  return &pair;
}

void Host::destroy(ibv_cq* completion_queue) noexcept {
  const std::lock_guard lock(fabric_.mutex_);
  const Queue& queue = *static_cast<Queue*>(completion_queue);
  fabric_.require(queue.unacknowledged_events == 0, "completion events are acknowledged");
  fabric_.require(queue.depths == 0, "a completion queue outlives its queue pairs");
  --queue.channel->refcnt;
  locked_bytes -= completion_queue_bytes(queue.cqe);
  queues_.remove_if([&](const Queue& each) { return &each == completion_queue; });
  --objects_;
}

void Host::destroy(ibv_srq* shared_queue) noexcept {
  const std::lock_guard lock(fabric_.mutex_);
  const SharedQueue& queue = *static_cast<SharedQueue*>(shared_queue);
  fabric_.require(queue.pairs == 0, "a shared receive queue outlives its queue pairs");
  locked_bytes -= shared_queue_bytes(queue.depth);
  --queue.pd->handle;
  shared_queues.remove_if([&](const SharedQueue& each) { return &each == shared_queue; });
}

// A shared receive that the pair has taken and not completed is lost with it. The writes that it
// has acknowledged are in memory afterwards.
void Host::destroy(ibv_qp* queue_pair) noexcept {
  const std::lock_guard lock(fabric_.mutex_);
  const Pair& pair = *static_cast<Pair*>(queue_pair);
  PeerInfo& card = card_of(pair.context);
  Queue& queue = *static_cast<Queue*>(pair.send_cq);
  if (card.spec.discards_completions) {
    std::erase_if(queue.entries, [&](const Completion& each) { return each.pair == &pair; });
  }
  for (Completion& completion : queue.entries) {
    if (completion.pair == &pair) completion = {completion.entry, nullptr, completion.shared};
  }
  std::erase_if(card.events, [&](const ibv_async_event& event) {
    return event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED && event.element.qp == &pair;
  });
  for (const Landing& landing : pair.landings) std::ranges::copy(landing.bytes, landing.place);
  queue.depths -= pair.limits.max_send_wr + pair.limits.max_recv_wr;
  if (pair.srq != nullptr) --static_cast<SharedQueue*>(pair.srq)->pairs;
  locked_bytes -= pair_bytes(pair.limits);
  --pair.pd->handle;
  std::erase(fabric_.datagram_senders_, &pair);
  const bool is_reliable = pair.qp_type == IBV_QPT_RC;
  if (is_reliable) freed_number_ = pair.qp_num;
  (is_reliable ? fabric_.pairs : fabric_.datagram_pairs_)
      .erase(fabric_.pair_of_number_.extract(pair.qp_num).mapped());
}

}  // namespace ringrun::detail::model
