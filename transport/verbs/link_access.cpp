// Memory that is not registered passes through the pool's send slots, so that one-sided access pins
// nothing of its own. It borrows only a slot's memory: no credit is spent, and no receive consumed.
#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "transport/verbs/link.hpp"

namespace ringrun::detail {
namespace {

// Frames that are posted later wait for all of a part.
constexpr std::size_t kAccessPartBytes = 512 * kKiB;

}  // namespace

std::size_t VerbsLink::write(const std::byte* data, std::size_t bytes,
                             const ExposedMemory& destination) {
  return access(IBV_WR_RDMA_WRITE, const_cast<std::byte*>(data), bytes, destination);
}

std::size_t VerbsLink::read(std::byte* data, std::size_t bytes, const ExposedMemory& source) {
  return access(IBV_WR_RDMA_READ, data, bytes, source);
}

std::size_t VerbsLink::access(ibv_wr_opcode opcode, std::byte* data, std::size_t bytes,
                              const ExposedMemory& remote) {
  check_health();
  // The rest of the send queue is kept for frames, grants and credits.
  if (posted_ - retired_ >= send_room_ / 2) return 0;
  const bool writes = opcode == IBV_WR_RDMA_WRITE;
  SendRequest request{.opcode = opcode, .remote = {remote.address}};

  if (writes && bytes <= inline_bytes_) {
    std::byte* const copy = post_at(posted_).inline_slot.data();
    std::memcpy(copy, data, bytes);
    request.is_inline = true;
    return post_access(
        request, {reinterpret_cast<std::uintptr_t>(copy), static_cast<std::uint32_t>(bytes), 0},
        remote.keys);
  }
  if (const Regions* region =
          writes ? registry_.find_source(data, bytes) : registry_.find_destination(data, bytes)) {
    bytes = std::min<std::size_t>({bytes, kAccessPartBytes, max_message_bytes_});
    return post_access(
        request, region->span(static_cast<std::size_t>(data - region->data()), bytes), remote.keys);
  }

  std::byte* const room = reserve_slot();
  if (room == nullptr) return 0;
  const auto slot_bytes =
      static_cast<std::uint32_t>(std::min<std::size_t>(bytes, geometry_.frame_bytes));
  if (writes) std::memcpy(room, data, slot_bytes);
  post_access(request,
              pool_.send_slots.span(reserved_slot_.value_or(0), kSlotPayloadOffset, slot_bytes),
              remote.keys);
  end_source_with_latest_post(false);
  if (!writes) latest_post().landing = data;
  return slot_bytes;
}

// Accesses change their leg only when none is under way, and all that were written are in memory.
bool VerbsLink::is_access_leg_bound() const noexcept {
  return has_unread_write_ || !has_ended(latest_access_) || (outbound_ && follows_write_);
}

Leg& VerbsLink::choose_access_leg() noexcept {
  if (!is_access_leg_bound()) access_leg_ = stripes_[0];
  return *access_leg_;
}

std::size_t VerbsLink::post_access(SendRequest request, ibv_sge span, const RemoteKeys& keys) {
  Leg& leg = choose_access_leg();
  has_unread_write_ = request.opcode == IBV_WR_RDMA_WRITE;
  follows_write_ |= has_unread_write_;
  request.spans = {&span, 1};
  post(leg, request, &(post_at(posted_).window_keys = keys));
  latest_access_ = posted_;
  traffic_.accessed_bytes += span.length;
  return span.length;
}

}  // namespace ringrun::detail
