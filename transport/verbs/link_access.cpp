// Memory that is not registered passes through the link's send slots, so that one-sided access pins
// nothing of its own. It borrows only a slot's memory: no credit is spent, and no receive consumed.
#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "transport/verbs/link.hpp"

namespace ringrun::detail {
namespace {

// The rest of the send queue is kept for frames, grants and credits.
constexpr std::uint64_t kAccessDepth = kSendDepth / 2;
// Frames that are posted later wait for all of a part.
constexpr std::size_t kAccessPartBytes = 512 * kKiB;

}  // namespace

std::size_t VerbsLink::write(const std::byte* data, std::size_t bytes, RemoteMemory destination) {
  return access(IBV_WR_RDMA_WRITE, const_cast<std::byte*>(data), bytes, destination);
}

std::size_t VerbsLink::read(std::byte* data, std::size_t bytes, RemoteMemory source) {
  return access(IBV_WR_RDMA_READ, data, bytes, source);
}

std::size_t VerbsLink::access(ibv_wr_opcode opcode, std::byte* data, std::size_t bytes,
                              RemoteMemory remote) {
  check_health();
  if (posted_ - retired_ >= kAccessDepth) return 0;
  const bool writes = opcode == IBV_WR_RDMA_WRITE;
  SendRequest request{.opcode = opcode, .remote = remote};

  if (writes && bytes <= endpoint_.pair.inline_bytes()) {
    request.is_inline = true;
    return post_access(
        request, {reinterpret_cast<std::uintptr_t>(data), static_cast<std::uint32_t>(bytes), 0});
  }
  if (const MemoryRegion* region =
          writes ? registry_.find_source(data, bytes) : registry_.find_destination(data, bytes)) {
    bytes =
        std::min<std::size_t>({bytes, kAccessPartBytes, endpoint_.pair.path().max_message_bytes});
    return post_access(request,
                       region->span(static_cast<std::size_t>(data - region->data()), bytes));
  }

  const std::uint32_t slot = slots_borrowed_ & (geometry_.window - 1);
  if (retired_ < slot_free_at_[slot]) return 0;
  ++slots_borrowed_;
  const auto part_bytes =
      static_cast<std::uint32_t>(std::min<std::size_t>(bytes, geometry_.frame_bytes));
  const std::size_t start = slot * geometry_.slot_bytes() + kSlotPayloadOffset;
  if (writes) {
    std::memcpy(endpoint_.pool.data() + start, data, part_bytes);
  } else {
    landings_[posted_ % kSendDepth] = {data, slot, part_bytes};
  }
  slot_free_at_[slot] = posted_ + 1;
  return post_access(request, endpoint_.region.span(start, part_bytes));
}

std::size_t VerbsLink::post_access(SendRequest request, ibv_sge span) {
  request.spans = {&span, 1};
  post(request);
  latest_access_ = posted_;
  traffic_.accessed_bytes += span.length;
  return span.length;
}

void VerbsLink::land(Landing& landing) noexcept {
  const std::size_t start = landing.slot * geometry_.slot_bytes() + kSlotPayloadOffset;
  std::memcpy(landing.destination, endpoint_.pool.data() + start, std::exchange(landing.bytes, 0));
}

}  // namespace ringrun::detail
