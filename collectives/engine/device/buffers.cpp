#include "collectives/engine/device/buffers.hpp"

namespace ringrun::detail {

int CallBuffers::blocks(Side side) const noexcept {
  if (side == kInputSide)
    return call_.has_input(rank_) ? input_blocks(call_.collective, ranks_) : 0;
  return call_.has_output(rank_) ? output_blocks(call_.collective, ranks_) : 0;
}

std::span<std::byte> CallBuffers::block(Side side, int index) const noexcept {
  std::size_t bytes = call_.count * call_.element_bytes();
  std::ptrdiff_t offset_bytes = index * bytes;
  if (call_.uneven != nullptr) {
    const Blocks& uneven = side == kInputSide ? call_.uneven->input : call_.uneven->output;
    if (!uneven.counts.empty()) {
      bytes = uneven.counts[index] * call_.element_bytes();
      offset_bytes = uneven.offsets_bytes[index];
    }
  }
  // As numbers, since MPI may count from the null pointer.
  const cu::Address start = cu::address_of(side == kInputSide ? call_.input : call_.output);
  return {cu::pointer_to(start + offset_bytes), bytes};
}

std::array<Residence, 2> locate_on_device(const Call& call, int rank, int ranks) {
  const CallBuffers buffers(call, rank, ranks);
  std::array<Residence, 2> residences;
  for (const Side side : kSides) {
    auto& [allocation, is_elsewhere] = residences[side];
    const bool is_packed = call.packs(side == kInputSide ? call.input : call.output);
    // Only the blocks of a v form can be in different kinds of memory.
    bool may_ask = !is_packed;
    for (int index = 0; index < buffers.blocks(side); ++index) {
      const std::span block = buffers.block(side, index);
      if (block.empty()) continue;
      if (!allocation && may_ask) allocation = gpu::locate(block.data());
      may_ask &= call.uneven != nullptr;
      const cu::Address offset = cu::address_of(block.data()) - cu::address_of(allocation.base);
      is_elsewhere |= offset > allocation.bytes || block.size() > allocation.bytes - offset;
    }
  }
  return residences;
}

}  // namespace ringrun::detail
