#include "transport/verbs/mailbox.hpp"

#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace ringrun::detail {
namespace {

// The first blocks are for sending. With one to spare, a completion queue of all fits a page.
constexpr std::uint32_t kNotesOut = 16;
constexpr std::uint32_t kNoteBlocks = 63;
constexpr std::size_t kNoteBlockBytes = 128;
constexpr std::size_t kRouteHeaderBytes = sizeof(ibv_grh);  // comes before each datagram
constexpr std::uint32_t kQueueKey = 0x72696e67;
constexpr std::chrono::milliseconds kRoutePause{500};

static_assert(std::has_unique_object_representations_v<PathNote>);
static_assert(kRouteHeaderBytes + sizeof(PathNote) <= kNoteBlockBytes);

}  // namespace

Mailbox::Mailbox(Device& device, const Partition& partition, RouteMaker& route_maker)
    : device_(device),
      route_maker_(route_maker),
      partition_index_(partition.index),
      memory_(Mapping::anonymous(round_up(kNoteBlocks * kNoteBlockBytes, page_bytes()))),
      region_(device, memory_.data(), memory_.size(), Access::local),
      completions_(device, kNoteBlocks) {
  ibv_qp_init_attr attributes{.send_cq = completions_.get(),
                              .recv_cq = completions_.get(),
                              .cap = {kNotesOut, kNoteBlocks - kNotesOut, 1, 1, 0},
                              .qp_type = IBV_QPT_UD};
  pair_ = {device.api().create_qp(device.domain(), attributes), {&device.api()}};
  if (!pair_) device.throw_refusal("make a datagram queue pair", errno);
  if (const int error = start()) device.throw_refusal("start a datagram queue pair", error);
}

int Mailbox::start() {
  ibv_qp_attr attributes{};
  attributes.qkey = kQueueKey;
  attributes.pkey_index = partition_index_;
  attributes.port_num = static_cast<std::uint8_t>(device_.port().number);
  for (const auto& [state, mask] :
       {std::pair<ibv_qp_state, int>{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
        {IBV_QPS_RTR, 0},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
    attributes.qp_state = state;
    if (const int error = device_.api().modify_qp(pair_.get(), attributes, mask | IBV_QP_STATE)) {
      return error;
    }
  }
  is_broken_ = false;
  sends_completed_ = sends_posted_;
  for (std::uint64_t block = kNotesOut; block < kNoteBlocks; ++block) post_receive(block);
  return 0;
}

void Mailbox::post_receive(std::uint64_t block) {
  ibv_sge room = region_.span(block * kNoteBlockBytes, kNoteBlockBytes);
  ibv_recv_wr work{.wr_id = block, .sg_list = &room, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  is_broken_ = is_broken_ || ibv_post_recv(pair_.get(), &work, &refused) != 0;
}

void Mailbox::read_completions() {
  ibv_wc completion{};
  while (ibv_poll_cq(completions_.get(), 1, &completion) > 0) {
    if (completion.status != IBV_WC_SUCCESS) {
      is_broken_ = true;
    } else if (completion.wr_id < kNotesOut) {
      ++sends_completed_;
    } else {
      if (completion.byte_len == kRouteHeaderBytes + sizeof(PathNote)) {
        std::memcpy(&notes_.emplace_back(),
                    memory_.data() + completion.wr_id * kNoteBlockBytes + kRouteHeaderBytes,
                    sizeof(PathNote));
      }
      post_receive(completion.wr_id);
    }
  }
}

// Soft-RoCE fails a send that has no route. The queue pair is reset and not replaced, because the
// peers know its number.
void Mailbox::restart_if_broken() {
  if (!is_broken_) return;
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RESET};
  if (device_.api().modify_qp(pair_.get(), attributes, IBV_QP_STATE) != 0) return;
  read_completions();
  start();
}

std::vector<PathNote> Mailbox::take_notes() {
  completions_.disarm();
  if (device_.has_failed()) return {};
  is_broken_ |= ibv_req_notify_cq(completions_.get(), 0) != 0;
  read_completions();
  restart_if_broken();
  return std::exchange(notes_, {});
}

Mailbox::Route& Mailbox::route_to(const Path& path, bool has_worked) {
  // A port that was down may have come back with its addresses at other indexes.
  if (are_routes_stale_ && sends_completed_ == sends_posted_) {
    routes_.clear();
    are_routes_stale_ = false;
  }
  std::shared_ptr<Route>& route =
      routes_[{path.local_gid.index, path.remote_gid.bytes, path.remote_lid}];
  if (!route) route = std::make_shared<Route>();
  if (route->handle || route->is_ordered || device_.api().now() < route->next_try) return *route;
  route->is_ordered = true;
  route_maker_.order(device_, route_of(device_, path), has_worked,
                     [this, ordered = std::weak_ptr(route)](VerbsOwner<ibv_ah> handle) {
                       if (const auto kept = ordered.lock()) take_route(*kept, std::move(handle));
                     });
  return *route;
}

void Mailbox::take_route(Route& route, VerbsOwner<ibv_ah> handle) {
  route.is_ordered = false;
  route.handle = std::move(handle);
  route.next_try = device_.api().now() + kRoutePause;
  for (const auto& [peer_mailbox, note] : std::exchange(route.waiting, {})) {
    if (route.handle) post_note(route.handle.get(), peer_mailbox, note);
  }
}

bool Mailbox::send(const Path& path, bool has_worked, std::uint32_t peer_mailbox,
                   const PathNote& note) {
  if (!device_.is_active()) {
    are_routes_stale_ = true;
    return false;
  }
  read_completions();
  restart_if_broken();
  Route& route = route_to(path, has_worked);
  if (route.handle) return post_note(route.handle.get(), peer_mailbox, note);
  if (!route.is_ordered) return false;
  if (route.waiting.size() < kNotesOut) route.waiting.emplace_back(peer_mailbox, note);
  return true;
}

bool Mailbox::post_note(ibv_ah* route, std::uint32_t peer_mailbox, const PathNote& note) {
  if (is_broken_) return false;
  if (sends_posted_ - sends_completed_ == kNotesOut) return true;

  const std::uint64_t block = sends_posted_++ % kNotesOut;
  std::memcpy(memory_.data() + block * kNoteBlockBytes, &note, sizeof note);
  ibv_sge span = region_.span(block * kNoteBlockBytes, sizeof note);
  ibv_send_wr work{};
  work.wr_id = block;
  work.sg_list = &span;
  work.num_sge = 1;
  work.opcode = IBV_WR_SEND;
  work.send_flags = IBV_SEND_SIGNALED;
  work.wr.ud = {route, peer_mailbox, kQueueKey};
  ibv_send_wr* refused = nullptr;
  is_broken_ = ibv_post_send(pair_.get(), &work, &refused) != 0;
  return !is_broken_;
}

}  // namespace ringrun::detail
