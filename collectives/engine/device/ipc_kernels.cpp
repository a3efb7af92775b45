// A worker's share of a call. Where the call has one block, each worker takes a slice of it.
// Otherwise it takes the blocks of the ranks on its GPU. Sources are always in rank order.
#include <algorithm>

#include "collectives/engine/device/ipc_call.hpp"
#include "collectives/reduction/device_reducer.hpp"

namespace ringrun::detail {
namespace {

// The operands of one job.
class Operands {
 public:
  void add(std::byte* address) { addresses_[count_++] = address; }
  std::span<std::byte* const> all() const { return {addresses_.data(), count_}; }

 private:
  std::array<std::byte*, IpcCall::kMostRanks> addresses_;
  std::size_t count_ = 0;
};

}  // namespace

std::byte* IpcCall::address_of(int rank, Side side, int block) const noexcept {
  return bases_[rank][side] + offer_of(rank).buffers[side].block[block].offset_bytes;
}

// Its offset and size, in bytes.
std::pair<std::size_t, std::size_t> IpcCall::own_slice() const noexcept {
  constexpr std::size_t kUnitBytes = 512;  // a warp's vectors
  const std::size_t bytes = call_.count * call_.element_bytes();
  const std::size_t slice_bytes = round_up((bytes + gpus() - 1) / gpus(), kUnitBytes);
  const std::size_t number = std::ranges::find(workers_, group_.rank) - workers_.begin();
  const std::size_t offset_bytes = std::min(number * slice_bytes, bytes);
  return {offset_bytes, std::min(slice_bytes, bytes - offset_bytes)};
}

void IpcCall::launch() {
  if (call_.reducer != nullptr) {
    queue_reductions();
  } else {
    queue_copies();
  }
  kernels_ended_ = gpu::Event::after(*context_, gpu::Lane::compute);
}

void IpcCall::queue_reductions() {
  const int ranks = group_.size();
  const auto inputs = [this](int count, int block, std::size_t offset_bytes) {
    Operands sources;
    for (int rank = 0; rank < count; ++rank)
      sources.add(address_of(rank, kInputSide, block) + offset_bytes);
    return sources;
  };
  const auto [offset_bytes, bytes] = own_slice();
  KernelQueue queue(*context_, call_.reducer);

  if (call_.collective == Collective::reduce_scatter) {
    for (int rank = 0; rank < ranks; ++rank) {
      if (!works_for(rank)) continue;
      queue.add(inputs(ranks, rank, 0).all(), std::array{address_of(rank, kOutputSide)},
                offer_of(rank).buffers[kOutputSide].block[0].bytes);
    }
  } else if (call_.collective == Collective::all_reduce || call_.collective == Collective::reduce) {
    Operands sinks;
    for (int rank = 0; rank < ranks; ++rank) {
      if (call_.has_output(rank)) sinks.add(address_of(rank, kOutputSide) + offset_bytes);
    }
    queue.add(inputs(ranks, 0, offset_bytes).all(), sinks.all(), bytes);
  } else {
    // In place, a scan's result replaces an input of the higher ranks, so those come first.
    for (int rank = ranks - 1; rank >= 0 && call_.has_output(rank); --rank) {
      const int shares = rank + (call_.collective == Collective::scan ? 1 : 0);
      KernelQueue alone(*context_, shares > 1 ? call_.reducer : nullptr);
      alone.add(inputs(shares, 0, offset_bytes).all(),
                std::array{address_of(rank, kOutputSide) + offset_bytes}, bytes);
      alone.launch();
    }
  }
  queue.launch();
}

void IpcCall::queue_copies() {
  const int ranks = group_.size();
  KernelQueue queue(*context_, nullptr);
  // From a rank's input to the outputs of the ranks from `first` up to `end`.
  const auto copy = [&](int from, int first, int end) {
    const Offer::Buffer& input = offer_of(from).buffers[kInputSide];
    if (input.blocks == 0) return;
    const int block = input.blocks > 1 ? first : 0;
    const auto [offset_bytes, bytes] =
        call_.collective == Collective::broadcast
            ? own_slice()
            : std::pair<std::size_t, std::size_t>(0, input.block[block].bytes);
    std::byte* source = address_of(from, kInputSide, block) + offset_bytes;
    Operands sinks;
    for (int to = first; to < end; ++to) {
      const int blocks = offer_of(to).buffers[kOutputSide].blocks;
      if (blocks == 0) continue;
      std::byte* sink = address_of(to, kOutputSide, blocks > 1 ? from : 0) + offset_bytes;
      if (sink != source) sinks.add(sink);
    }
    queue.add({&source, 1}, sinks.all(), bytes);
  };

  if (call_.collective == Collective::broadcast) copy(call_.root, 0, ranks);
  for (int rank = 0; rank < ranks && call_.collective != Collective::broadcast; ++rank) {
    if (!works_for(rank)) continue;
    if (call_.collective == Collective::scatter) {
      copy(call_.root, rank, rank + 1);
    } else if (call_.collective == Collective::all_to_all) {
      for (int to = 0; to < ranks; ++to) copy(rank, to, to + 1);
    } else {
      copy(rank, 0, ranks);
    }
  }
  queue.launch();
}

}  // namespace ringrun::detail
