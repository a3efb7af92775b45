// A link's legs come and go. While one that may have lost a request is broken, or none is up, the
// link posts nothing. When the peer has said what arrived by the broken leg, the rest is posted
// again on another, in order.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "transport/verbs/link.hpp"
#include "transport/verbs/peer_paths.hpp"
#include "transport/verbs/work_id.hpp"

namespace ringrun::detail {

void VerbsLink::take_leg(std::shared_ptr<Leg> leg) {
  Leg& taken = *(legs_[leg->rail] = std::move(leg));
  dispatcher_.add(taken, *this);
}

void VerbsLink::tend_legs_soon() {
  have_legs_changed_ = true;
  defer();
}

void VerbsLink::open_leg(std::size_t rail) {
  Leg* const leg = legs_[rail].get();
  if (leg == nullptr || leg->state != Leg::State::connected) return;
  leg->state = Leg::State::up;
  if (posted_ == 0) reopen();
  tend_legs_soon();
}

void VerbsLink::drain_leg(std::size_t rail, bool is_peer_drained) {
  Leg* const leg = legs_[rail].get();
  if (leg == nullptr || leg->state > Leg::State::up) return;
  leg->state = Leg::State::draining;
  leg->is_peer_drained = is_peer_drained;
  send_room_ = 0;
  tend_legs_soon();
}

bool VerbsLink::break_leg(std::size_t rail, std::string failure, bool lost_port) {
  Leg* const leg = legs_[rail].get();
  if (leg == nullptr || leg->state >= Leg::State::broken) return false;
  leg->state = Leg::State::broken;
  leg->failure = std::move(failure);
  leg->lost_port = lost_port;
  send_room_ = 0;
  tend_legs_soon();
  return true;
}

// A lone leg is left to its device, which tries again without the help of either rank.
bool VerbsLink::leave_rail(std::size_t rail, const std::string& why) {
  return has_many_paths_ && break_leg(rail, why, true);
}

void VerbsLink::take_failure(Leg& leg, const ibv_wc& completion) {
  if (!is_failure_of_path(completion.status)) {
    fail(leg.pair.failure(completion, format_ranks({peer_}), peer_));
  }
  if (leg.state < Leg::State::broken) break_leg(leg.rail, leg.pair.cause_of(completion));
}

// The leg's last completions still count: the peer may have seen those messages acknowledged.
void VerbsLink::close_leg(Leg& leg) {
  destroy(leg);
  while (!last_completions_.empty()) {
    const ibv_wc completion = last_completions_.back();
    last_completions_.pop_back();
    take_completion(leg, completion);
  }
  LegReport report{leg.messages_received, leg.failure, leg.lost_port};
  for (std::uint32_t count = leg.requests_retired; count != leg.requests_posted; ++count) {
    if (&post_at(leg.posts[count % kMaxSendDepth]) == &post_at(retired_)) {
      report.stuck_request = retired_;
    }
  }
  paths_.report(leg.rail, std::move(report));
}

void VerbsLink::destroy(Leg& leg) {
  leg.state = Leg::State::closed;
  if (leg.own_receives) leg.own_receives->stop();
  last_leg_ = &leg;
  last_completions_ = dispatcher_.destroy(leg);
  std::ranges::reverse(last_completions_);
}

// For a link that has ended.
void VerbsLink::discard(Leg& leg) noexcept {
  try {
    if (leg.state != Leg::State::closed) destroy(leg);
    if (&leg != last_leg_) return;
    for (const ibv_wc& completion : std::exchange(last_completions_, {})) {
      const WorkId id = WorkId::unpack(completion.wr_id);
      if (id.is_receive && completion.status == IBV_WC_SUCCESS) leg.receives.post(id.index);
    }
  } catch (const std::exception&) {
    // The device has failed, which the next poll() reports.
  }
}

// A message that arrived proves the writes before it, but not that a read's answer came back.
void VerbsLink::settle_leg(std::size_t rail, std::uint32_t messages_arrived) {
  if (failure_) return;
  const std::shared_ptr<Leg> leg = std::move(legs_[rail]);
  std::uint32_t missing = leg->messages_posted - messages_arrived;
  bool has_arrived = false;
  for (std::uint32_t count = leg->requests_posted; count != leg->requests_retired;) {
    Posted& post = post_at(leg->posts[--count % kMaxSendDepth]);
    if (!has_arrived && has_immediate(post.request.opcode)) {
      has_arrived = missing == 0;
      missing -= has_arrived ? 0 : 1;
    }
    const bool is_done = has_arrived && post.request.opcode != IBV_WR_RDMA_READ;
    post.fate = is_done ? Posted::Fate::done : Posted::Fate::lost;
  }
  if (missing > 0) {
    doom({Fault::peer_failed,
          fmt::format("the device of {} lost messages that it had acknowledged, over RDMA from {}",
                      format_ranks({peer_}), leg->pair.describe()),
          "see that host's kernel log", peer_});
  }
  if (access_leg_ == leg.get()) access_leg_ = nullptr;
  if (last_leg_ == leg.get()) last_leg_ = nullptr;
  if (leg->own_receives) old_receives_.push_back(std::move(leg->own_receives));
  std::erase_if(old_receives_, [this](const std::unique_ptr<ReceiveQueue>& queue) {
    return std::ranges::none_of(arrived_, [&](const Arrived& frame) {
      return frame.buffer && frame.buffer->queue == queue.get();
    });
  });
  tend_legs_soon();
}

void VerbsLink::doom(const Error& error) {
  if (!doom_) doom_ = error;
  send_room_ = 0;
  tend_legs_soon();
}

void VerbsLink::tend_legs() {
  if (doom_) fail(*doom_);
  for (const std::shared_ptr<Leg>& leg : legs_) {
    if (!leg) continue;
    if (leg->state == Leg::State::draining && leg->requests_retired == leg->requests_posted) {
      leg->state = Leg::State::drained;
      leg->is_peer_drained ? close_leg(*leg) : paths_.report_drained(leg->rail);
    }
    if (leg->state == Leg::State::broken) close_leg(*leg);
  }
  retire_done();
  if (!reopen()) return;
  for (std::uint64_t number = retired_; number < posted_; ++number) {
    Posted& post = post_at(number);
    if (post.fate != Posted::Fate::lost) continue;
    post.fate = Posted::Fate::unknown;
    change_keys(post.request, stripes_[0]->rail);
    transmit(*stripes_[0], post.request, post.remote_keys, number);
  }
}

// For a leg that is on its way out.
bool VerbsLink::holds_up_link(const Leg& leg) const noexcept {
  return (leg.state >= Leg::State::broken && leg.requests_retired != leg.requests_posted) ||
         (&leg == access_leg_ && is_access_leg_bound());
}

// Long frames are striped over the legs that have the fewest spare ends.
bool VerbsLink::reopen() noexcept {
  std::size_t count = 0;
  std::array<Leg*, kMaxRails> best{};
  for (const std::shared_ptr<Leg>& leg : legs_) {
    if (!leg || leg->state == Leg::State::connected) continue;
    if (leg->state != Leg::State::up) {
      if (holds_up_link(*leg)) return false;
      if (access_leg_ == leg.get()) access_leg_ = nullptr;
      continue;
    }
    leg->striped_bytes = 0;
    if (count > 0 && leg->spare_ends < best[0]->spare_ends) count = 0;
    if (count == 0 || leg->spare_ends == best[0]->spare_ends) best[count++] = leg.get();
  }
  if (count == 0 || doom_) return false;
  stripes_ = best;
  stripe_count_ = count;
  if (access_leg_ == nullptr) access_leg_ = stripes_[0];
  send_room_ = send_depth_;
  return true;
}

}  // namespace ringrun::detail
