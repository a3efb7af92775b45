// A peer that sends long frames with no staging area is lent a free one. If none is free, it sends
// a window's worth, and an area that was not used in all that time is recalled. So areas follow the
// busy peers, and stay where they are when all are busy.
#include <utility>

#include "transport/verbs/link.hpp"

namespace ringrun::detail {

const std::byte* VerbsLink::use_staging_slot() {
  if (!own_area_ || is_area_returned_) fail_protocol("a staged frame without a staging area");
  pool_.areas.note_use(*own_area_);
  return pool_.areas.block(*own_area_) +
         (places_arrived_ & (geometry_.window - 1)) * geometry_.slot_bytes();
}

void VerbsLink::ask_for_area() {
  if (own_area_) return;
  own_area_ = pool_.areas.lend(*this);
  if (own_area_) {
    owes_loan_ = true;
    misses_ = 0;
    return;
  }
  const std::uint64_t now = pool_.areas.tick();
  if (misses_ % geometry_.window == 0) missing_since_ = now;
  if (++misses_ % geometry_.window != 0) return;
  if (VerbsLink* const idle = pool_.areas.choose_idle_since(missing_since_)) {
    idle->owes_recall_ = true;
    idle->defer();
  }
}

void VerbsLink::take_area_message(Immediate immediate) {
  if (immediate.message == Message::loan && !peer_areas_.lent &&
      immediate.value < peer_areas_.count) {
    peer_areas_.lent = immediate.value;
  } else if (immediate.message == Message::recall && peer_areas_.lent) {
    peer_areas_.lent.reset();
    owes_return_ = true;
  } else if (immediate.message == Message::returned && own_area_) {
    is_area_returned_ = true;
    free_area_if_unused();
  } else {
    fail_protocol("a message out of turn");
  }
}

void VerbsLink::free_area_if_unused() noexcept {
  if (!own_area_ || !is_area_returned_ || staged_unread_ > 0) return;
  pool_.areas.take_back(*own_area_);
  own_area_.reset();
  is_area_returned_ = false;
}

void VerbsLink::push_area_messages() {
  if (has_queue_room() && std::exchange(owes_loan_, false)) {
    post_control(Message::loan, own_area_.value_or(0));
  }
  if (has_queue_room() && std::exchange(owes_recall_, false)) post_control(Message::recall);
  if (has_queue_room() && std::exchange(owes_return_, false)) post_control(Message::returned);
}

}  // namespace ringrun::detail
