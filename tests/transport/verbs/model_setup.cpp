#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdio>

#include "base/mapping.hpp"
#include "tests/transport/verbs/model.hpp"

namespace ringrun::detail::model {
namespace {

constexpr int kGidTableEntries = 16;

// The verbs manual lists these as required, and a kernel refuses the others that are unrelated.
int required_mask(ibv_qp_state state) {
  switch (state) {
    case IBV_QPS_INIT: return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    case IBV_QPS_RTR:
      return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    default:
      return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
             IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT;
  }
}

}  // namespace

DeviceSpec roce_device(const std::string& address, int index) {
  const std::string link_local = "fe80::" + address.substr(address.find_last_of(".:") + 1);
  return {.gids = {{0, IBV_GID_TYPE_ROCE_V1, link_local},
                   {1, IBV_GID_TYPE_ROCE_V2, link_local},
                   {index - 1, IBV_GID_TYPE_ROCE_V1, address},
                   {index, IBV_GID_TYPE_ROCE_V2, address}}};
}

DeviceSpec infiniband_device(std::uint16_t lid, const std::string& subnet) {
  return {
      .layer = LinkLayer::infiniband,
      .gids = {{0, IBV_GID_TYPE_IB, subnet + std::to_string(lid)}, {1, IBV_GID_TYPE_IB, subnet}},
      .lid = lid};
}

Host::Host(Fabric& fabric, const std::vector<DeviceSpec>& devices) : fabric_(fabric) {
  for (const DeviceSpec& spec : devices) {
    PeerInfo& info = peer_infos_.emplace_back(PeerInfo{{}, this, spec});
    std::snprintf(info.name, sizeof info.name, "%s", spec.name.c_str());
    info.transport_type = spec.transport;
  }
}

Host::~Host() { fabric_.require(objects_ == 0 && locked_bytes == 0, "every object is destroyed"); }

void Host::raise_event(PeerInfo& info, ibv_event_type type, ibv_qp* pair) {
  ibv_async_event event{};
  event.element.port_num = 1;
  if (pair != nullptr) event.element.qp = pair;
  event.event_type = type;
  info.events.push_back(event);
  for (const int descriptor : info.event_descriptors) ::eventfd_write(descriptor, 1);
}

bool Host::has_hidden(const void* byte) const {
  return std::ranges::any_of(hidden_pages_, [&](const auto& pages) {
    return reinterpret_cast<std::uintptr_t>(byte) - pages.first < pages.second;
  });
}

bool Host::pin(std::size_t bytes) {
  if (lock_limit_bytes && locked_bytes + bytes > *lock_limit_bytes) return false;
  locked_bytes += bytes;
  most_locked_bytes = std::max(most_locked_bytes, locked_bytes);
  return true;
}

std::vector<ibv_device*> Host::devices() {
  std::vector<ibv_device*> list;
  for (PeerInfo& info : peer_infos_) list.push_back(&info);
  return list;
}

void Host::raise_locked_limit() {
  if (lock_limit_bytes) lock_limit_bytes = std::max(*lock_limit_bytes, hard_lock_limit_bytes);
}

bool Host::has_address(const std::string& address) {
  return std::ranges::any_of(peer_infos_, [&](const PeerInfo& card) {
    return std::ranges::any_of(card.spec.gids, [&](const GidSpec& gid) {
      return !gid.is_foreign && gid.address == address;
    });
  });
}

ibv_context* Host::open_device(ibv_device* device) {
  ++devices_opened;
  auto* context = new ibv_context{};
  ++objects_;
  context->device = device;
  context->async_fd = ::eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
  context->num_comp_vectors = 4;
  context->ops.post_send = Fabric::post_send;
  context->ops.post_recv = Fabric::post_receive;
  context->ops.post_srq_recv = Fabric::post_shared_receive;
  context->ops.poll_cq = Fabric::poll;
  context->ops.req_notify_cq = Fabric::notify;
  card_of(context).event_descriptors.push_back(context->async_fd);
  return context;
}

int Host::query_device(ibv_context* context, ibv_device_attr& attributes) {
  attributes = {};
  attributes.phys_port_cnt = 1;
  attributes.max_qp_wr = 1024;
  attributes.max_cqe = card_of(context).spec.max_completions;
  attributes.max_srq_wr = static_cast<int>(card_of(context).spec.max_shared_receives);
  attributes.max_srq = attributes.max_srq_wr > 0 ? 1024 : 0;
  attributes.max_qp_rd_atom = attributes.max_qp_init_rd_atom = 4;
  return 0;
}

int Host::query_port(ibv_context* context, std::uint8_t /*port*/, ibv_port_attr& attributes) {
  const DeviceSpec& spec = card_of(context).spec;
  attributes = {};
  attributes.state = spec.state;
  attributes.max_mtu = IBV_MTU_4096;
  attributes.active_mtu = spec.mtu;
  attributes.gid_tbl_len = kGidTableEntries;
  attributes.pkey_tbl_len = static_cast<std::uint16_t>(spec.partition_keys.size());
  attributes.max_msg_sz = spec.max_message_bytes;
  attributes.lid = spec.lid;
  attributes.active_width = 2;
  attributes.active_speed = spec.speed;
  attributes.link_layer =
      spec.layer == LinkLayer::ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
  attributes.flags = spec.needs_global_route ? IBV_QPF_GRH_REQUIRED : 0;
  return 0;
}

ssize_t Host::query_gid_table(ibv_context* context, std::span<ibv_gid_entry> entries) {
  ssize_t count = 0;
  for (const GidSpec& gid : card_of(context).spec.gids) {
    entries[count++] = {gid_of(gid), static_cast<std::uint32_t>(gid.index), 1, gid.type, 0};
  }
  return count;
}

std::optional<std::uint16_t> Host::query_pkey(ibv_context* context, std::uint8_t /*port*/,
                                              int index) {
  const std::vector<std::uint16_t>& keys = card_of(context).spec.partition_keys;
  return index < std::ssize(keys) ? std::optional(keys[index]) : std::nullopt;
}

int Host::get_async_event(ibv_context* context, ibv_async_event& event) {
  eventfd_t count = 0;
  if (::eventfd_read(context->async_fd, &count) != 0) return -1;
  const std::lock_guard lock(fabric_.mutex_);
  std::deque<ibv_async_event>& events = card_of(context).events;
  if (events.empty()) return -1;  // it went with its queue pair
  event = events.front();
  events.pop_front();
  if (event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED) {
    fabric_.flush_receives(*static_cast<Pair*>(event.element.qp));
  }
  ++unacknowledged_events_;
  return 0;
}

void Host::ack_async_event(ibv_async_event& /*event*/) { --unacknowledged_events_; }

ibv_pd* Host::alloc_pd(ibv_context* context) {
  ++objects_;
  return new ibv_pd{context, 0};  // its handle counts what uses it
}

ibv_mr* Host::reg_mr(ibv_pd* domain, void* data, std::size_t bytes, unsigned access) {
  const std::lock_guard lock(fabric_.mutex_);
  const bool writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
  if (bytes == 0 || ((access & IBV_ACCESS_REMOTE_WRITE) != 0 && !writable)) {
    return refuse<ibv_mr>(EINVAL);
  }
  if (writable && data == read_only.data()) return refuse<ibv_mr>(EFAULT);
  const std::size_t pinned_bytes =
      round_up(reinterpret_cast<std::uintptr_t>(data) % page_bytes() + bytes, page_bytes());
  if (!pin(pinned_bytes)) return refuse<ibv_mr>(ENOMEM);
  if (is_before_linux_5_13) {
    const auto start = reinterpret_cast<std::uintptr_t>(data);
    hidden_pages_.emplace_back(start - start % page_bytes(), pinned_bytes);
  }
  const std::uint32_t key = fabric_.next_number_++;
  ++domain->handle;
  Region& region = fabric_.regions_[key];
  region = {{domain->context, domain, data, bytes, 0, key, ~key},
            access,
            pinned_bytes,
            reinterpret_cast<std::uintptr_t>(data)};
  return &region;
}

// The model of the CUDA driver exports a file that can be mapped.
ibv_mr* Host::reg_dmabuf_mr(ibv_pd* domain, std::uint64_t offset_bytes, std::size_t bytes,
                            std::uint64_t address, int descriptor, unsigned access) {
  const std::lock_guard lock(fabric_.mutex_);
  if (!takes_dma_bufs) return refuse<ibv_mr>(EOPNOTSUPP);
  if (bytes == 0 || offset_bytes % page_bytes() != address % page_bytes()) {
    return refuse<ibv_mr>(EINVAL);
  }
  const std::uint32_t key = fabric_.next_number_++;
  ++domain->handle;
  ++dma_bufs_registered;
  ++dma_bufs_held;
  Region& region = fabric_.regions_[key];
  region = {{domain->context, domain, reinterpret_cast<void*>(offset_bytes), bytes, 0, key, ~key},
            access,
            0,
            address,
            Mapping::shared(descriptor, 0, offset_bytes + bytes)};
  return &region;
}

ibv_comp_channel* Host::create_comp_channel(ibv_context* context) {
  const std::lock_guard lock(fabric_.mutex_);
  ++objects_;
  return new ibv_comp_channel{context, ::eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE), 0};
}

int Host::get_cq_event(ibv_comp_channel* channel) {
  eventfd_t count = 0;
  if (::eventfd_read(channel->fd, &count) != 0) return -1;
  const std::lock_guard lock(fabric_.mutex_);
  for (Queue& queue : queues_) queue.unacknowledged_events += queue.channel == channel ? 1 : 0;
  return 0;
}

void Host::ack_cq_events(ibv_cq* queue, unsigned events) {
  const std::lock_guard lock(fabric_.mutex_);
  static_cast<Queue*>(queue)->unacknowledged_events -= events;
}

int Host::modify_qp(ibv_qp* queue_pair, ibv_qp_attr& attributes, int mask) {
  const std::lock_guard lock(fabric_.mutex_);
  Pair& pair = *static_cast<Pair*>(queue_pair);
  DeviceSpec& spec = card_of(pair.context).spec;
  ibv_qp_attr& setup = pair.setup;
  if (pair.qp_type == IBV_QPT_UD) return fabric_.modify_datagram_pair(pair, attributes, mask);
  if (attributes.qp_state == IBV_QPS_ERR && mask == IBV_QP_STATE) {
    fabric_.break_pair(pair);
    return 0;
  }
  const bool sets_partition = (mask & IBV_QP_PKEY_INDEX) != 0;
  if (attributes.qp_state == IBV_QPS_RTR) mask &= ~IBV_QP_PKEY_INDEX;  // which is optional there
  if (attributes.qp_state != pair.state + 1 || mask != required_mask(attributes.qp_state) ||
      (sets_partition && attributes.pkey_index >= spec.partition_keys.size())) {
    return EINVAL;
  }
  if (attributes.qp_state == IBV_QPS_INIT) {
    setup = attributes;
  } else if (attributes.qp_state == IBV_QPS_RTR) {
    if (card_of(pair.context).is_cut && spec.layer == LinkLayer::ethernet) return EHOSTUNREACH;
    if (spec.transition_timeouts-- > 0) return ETIMEDOUT;
    const bool needs_global = spec.layer == LinkLayer::ethernet || spec.needs_global_route;
    if (attributes.path_mtu > spec.mtu || attributes.max_dest_rd_atomic > 4 ||
        (needs_global && attributes.ah_attr.is_global == 0)) {
      return EINVAL;
    }
    if (sets_partition) setup.pkey_index = attributes.pkey_index;
    setup.ah_attr = attributes.ah_attr;
    setup.path_mtu = attributes.path_mtu;
    setup.dest_qp_num = attributes.dest_qp_num;
    setup.rq_psn = attributes.rq_psn;
    setup.max_dest_rd_atomic = attributes.max_dest_rd_atomic;
  } else {
    if (attributes.max_rd_atomic > 4) return EINVAL;
    fabric_.require(attributes.retry_cnt < 7 && attributes.timeout != 0, "retries come to an end");
    fabric_.require(attributes.timeout >= 18 || fabric_.allows_short_timeouts,
                    "the timeout rides out congestion");
    setup.sq_psn = attributes.sq_psn;
    setup.timeout = attributes.timeout;
    setup.retry_cnt = attributes.retry_cnt;
    setup.rnr_retry = attributes.rnr_retry;
    setup.max_rd_atomic = attributes.max_rd_atomic;
  }
  pair.state = attributes.qp_state;
  return 0;
}

void Host::destroy(ibv_context* context) noexcept {
  fabric_.require(unacknowledged_events_ == 0, "asynchronous events are acknowledged");
  std::erase_if(fabric_.strays_, [&](const Pair& stray) { return stray.context == context; });
  std::erase_if(fabric_.datagrams_,
                [&](const Datagram& each) { return each.from.context == context; });
  std::erase(card_of(context).event_descriptors, context->async_fd);
  ::close(context->async_fd);
  delete context;
  --objects_;
}

void Host::destroy(ibv_pd* domain) noexcept {
  fabric_.require(domain->handle == 0, "a domain outlives its regions and queues");
  delete domain;
  --objects_;
}

void Host::destroy(ibv_mr* region) noexcept {
  const std::lock_guard lock(fabric_.mutex_);
  locked_bytes -= static_cast<Region*>(region)->pinned_bytes;
  dma_bufs_held -= static_cast<Region*>(region)->dma_buf.data() != nullptr ? 1 : 0;
  --region->pd->handle;
  fabric_.regions_.erase(std::uint32_t{region->lkey});
}

void Host::destroy(ibv_comp_channel* channel) noexcept {
  fabric_.require(channel->refcnt == 0, "a channel outlives its completion queue");
  ::close(channel->fd);
  delete channel;
  --objects_;
}

}  // namespace ringrun::detail::model
