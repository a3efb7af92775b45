#include "collectives/engine/device/leased_buffers.hpp"

#include <algorithm>

#include "gpu/pipeline.hpp"
#include "transport/messaging/device_packer.hpp"

namespace ringrun::detail {
namespace {

std::size_t longest_transfer_bytes(const Plan& plan) {
  std::size_t bytes = 0;
  for (const Action& action : plan.actions) {
    if (action.from != nullptr || action.to != nullptr) bytes = std::max(bytes, action.bytes);
  }
  return std::min(bytes, plan.tile_bytes);
}

}  // namespace

std::optional<LeasedBuffers> LeasedBuffers::lease(const Plan& plan, const Call& call,
                                                  const std::array<Residence, 2>& residences) {
  const std::size_t transfer_bytes = longest_transfer_bytes(plan);
  if (reduces(call.collective) || plan.uses_board || plan.scratch_bank_bytes != 0 ||
      transfer_bytes < DevicePacker::kLeastInPlaceBytes ||
      std::ranges::any_of(residences, &Residence::is_elsewhere))
    return {};
  LeasedBuffers leased;
  leased.output_context_ = residences[kOutputSide].allocation.context;
  for (const Peer* peer : plan.peers) {
    Link* const link = peer->link();
    if (link == nullptr) return {};
    for (const Residence& residence : residences) {
      const gpu::Allocation& allocation = residence.allocation;
      if (!allocation) continue;
      if (leased.leases_.emplace_back(link->lease(allocation)) == nullptr ||
          !link->moves_directly(allocation.base, std::min(transfer_bytes, allocation.bytes)))
        return {};
    }
  }
  return leased;
}

void LeasedBuffers::copy(std::byte* to, const std::byte* from, std::size_t bytes) const {
  if (to != from) return gpu::copy_and_wait(to, from, bytes);
  // At once, since a later step may copy or forward these bytes.
  gpu::flush_rdma_writes(*output_context_);
}

}  // namespace ringrun::detail
