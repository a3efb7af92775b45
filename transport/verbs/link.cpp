#include "transport/verbs/link.hpp"

#include <endian.h>
#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"
#include "transport/verbs/work_id.hpp"

namespace ringrun::detail {

VerbsLink::VerbsLink(Endpoint& endpoint, const LinkTerms& agreement, int peer, Protocol protocol,
                     Dispatcher& dispatcher, Registry& registry, VerbsTraffic& traffic)
    : Link(agreement.geometry.frame_bytes,
           protocol == Protocol::rendezvous ? 0 : agreement.geometry.eager_bytes),
      endpoint_(endpoint),
      pool_(endpoint.pool),
      dispatcher_(dispatcher),
      geometry_(agreement.geometry),
      send_depth_(pool_.plan.send_depth),
      peer_(peer),
      protocol_(protocol),
      registry_(registry),
      traffic_(traffic),
      credits_(agreement.geometry.window),
      peer_areas_(agreement.peer_areas),
      own_area_(endpoint.first_area) {}

void VerbsLink::complete(const ibv_wc& completion) {
  if (failure_) return;  // what follows a failure or close() was only flushed
  if (completion.status != IBV_WC_SUCCESS) {
    fail(endpoint_.pair.failure(completion, format_ranks({peer_}), peer_));
  }
  const WorkId id = WorkId::unpack(completion.wr_id);
  if (id.is_receive) {
    arriving_ = id.index;
    if ((completion.wc_flags & IBV_WC_WITH_IMM) == 0) {
      fail_protocol("a message without an immediate");
    }
    arrive(endpoint_.receives.block(id.index), Immediate::unpack(be32toh(completion.imm_data)));
    // The receive is posted again before the peer can learn that it was read.
    if (std::exchange(arriving_, std::nullopt)) repost(id.index, false);
  } else {
    retire_through(id.index);
  }
  push_pending();
}

void VerbsLink::defer() {
  if (!std::exchange(is_deferred_, true)) dispatcher_.defer(*this);
}

bool VerbsLink::resume() {
  const std::uint64_t posted_before = posted_;
  is_deferred_ = false;
  holds_write_ = false;
  if (!failure_) push_pending();
  return posted_ != posted_before;
}

void VerbsLink::close() noexcept {
  if (endpoint_.pair.get() == nullptr) return;
  // Unlike a move to the error state, destruction returns only when the device has let go.
  dispatcher_.destroy(endpoint_.pair);
  give_back_to_pool();
  outbound_.reset();
  zero_copy_ended_ = zero_copy_begun_;
  if (!failure_) {
    failure_.emplace(Fault::peer_failed,
                     fmt::format("the RDMA link to {} is closed", format_ranks({peer_})), "",
                     peer_);
  }
}

void VerbsLink::give_back_to_pool() noexcept {
  if (reserved_slot_) pool_.send_slots.give_back(*reserved_slot_);
  for (const Posted& post : posts_) {
    if (post.slot) pool_.send_slots.give_back(*post.slot);
  }
  if (own_area_) pool_.areas.take_back(*own_area_);
  if (!pool_.shared_receives) return;
  try {
    if (arriving_) pool_.shared_receives->post(*arriving_);
    for (const Arrived& frame : arrived_) {
      if (frame.buffer) pool_.shared_receives->release(*frame.buffer);
    }
  } catch (const Error&) {
    // The device has failed, which the next poll() reports.
  }
}

void VerbsLink::fail(const Error& error) {
  failure_ = error;
  close();
  note_news();
  throw Error(*failure_);
}

void VerbsLink::fail_protocol(std::string_view offence) {
  fail({Fault::peer_failed,
        fmt::format("{} sent {} on the RDMA link from {}", format_ranks({peer_}), offence,
                    endpoint_.pair.describe()),
        "run the same version of ringrun at both ends", peer_});
}

}  // namespace ringrun::detail
