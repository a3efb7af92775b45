#include "transport/verbs/link.hpp"

#include <endian.h>
#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"
#include "transport/verbs/peer_paths.hpp"
#include "transport/verbs/work_id.hpp"

namespace ringrun::detail {

VerbsLink::VerbsLink(const LinkTerms& terms, int peer, Protocol protocol, PeerPaths& paths,
                     Pool& pool, Dispatcher& dispatcher, Registry& registry, VerbsTraffic& traffic)
    : Link(terms.geometry.frame_bytes,
           protocol == Protocol::rendezvous ? 0 : terms.geometry.eager_bytes),
      paths_(paths),
      pool_(pool),
      dispatcher_(dispatcher),
      geometry_(terms.geometry),
      index_(terms.index),
      send_depth_(pool.plan.send_depth),
      inline_bytes_(terms.inline_bytes),
      max_message_bytes_(paths.max_message_bytes()),
      has_many_paths_(paths.has_many_paths()),
      peer_(peer),
      protocol_(protocol),
      registry_(registry),
      traffic_(traffic),
      credits_(terms.geometry.window),
      peer_areas_(terms.peer_areas),
      own_area_(terms.own_area),
      posts_(send_depth_) {}

void VerbsLink::complete(std::size_t rail, const ibv_wc& completion) {
  if (failure_) return;  // what follows a failure or close() was only flushed
  take_completion(*legs_[rail], completion);
  push_pending();
}

void VerbsLink::take_completion(Leg& leg, const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    take_failure(leg, completion);
    return;
  }
  const WorkId id = WorkId::unpack(completion.wr_id);
  if (!id.is_receive) {
    retire_through(leg, id.index);
    if (leg.state == Leg::State::draining) [[unlikely]] {
      tend_legs_soon();
    }
    return;
  }
  ++leg.messages_received;
  arriving_ = {&leg.receives, id.index};
  if ((completion.wc_flags & IBV_WC_WITH_IMM) == 0) fail_protocol("a message without an immediate");
  const Immediate immediate = Immediate::unpack(be32toh(completion.imm_data));
  if (immediate.number == messages_arrived_ % Immediate::kNumbers) [[likely]] {
    arrive(leg.receives.block(id.index), immediate);
  } else {
    keep_early(leg.receives.block(id.index), completion, immediate);
  }
  // The receive is posted again before the peer can learn that it was read.
  if (const auto buffer = std::exchange(arriving_, std::nullopt)) repost(*buffer, false);
  if (!early_.empty()) take_early();
}

void VerbsLink::defer() {
  if (!std::exchange(is_deferred_, true)) dispatcher_.defer(*this);
}

bool VerbsLink::resume() {
  const std::uint64_t posted_before = posted_;
  is_deferred_ = false;
  holds_write_ = false;
  if (failure_) return false;
  const bool had_changed = std::exchange(have_legs_changed_, false);
  if (had_changed) tend_legs();
  push_pending();
  return had_changed || posted_ != posted_before;
}

void VerbsLink::close() noexcept {
  if (std::exchange(is_closed_, true)) return;
  send_room_ = 0;
  if (last_leg_ != nullptr) discard(*last_leg_);
  for (const std::shared_ptr<Leg>& leg : legs_) {
    if (leg) discard(*leg);
  }
  // The peer may already be writing by a leg that this thread has yet to take.
  for (const std::shared_ptr<Leg>& leg : paths_.report_link_closed()) discard(*leg);
  last_leg_ = nullptr;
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
  try {
    if (arriving_) arriving_->queue->post(arriving_->index);
    for (const Arrived& frame : arrived_) {
      if (frame.buffer) frame.buffer->queue->release(frame.buffer->index);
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
                    paths_.describe()),
        "run the same version of ringrun at both ends", peer_});
}

}  // namespace ringrun::detail
