// How the ranks agree. Nobody reads an offer before all have offered, and from then on nobody
// leaves the call while another may still read. So a rank that goes on to its next call spoils
// none.
#include "collectives/engine/device/ipc_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "collectives/reduction/device_reducer.hpp"

namespace ringrun::detail {
namespace {

bool swaps_blocks_in_place(const CallBuffers& buffers, int rank, int ranks) {
  for (int peer = 0; peer < ranks; ++peer) {
    const std::span sent = buffers.block(kInputSide, peer);
    if (peer != rank && !sent.empty() && sent.data() == buffers.block(kOutputSide, peer).data())
      return true;
  }
  return false;
}

}  // namespace

IpcCall::IpcCall(const Call& call, const Group& group, Agreement& agreement,
                 const gpu::IpcImporter& importer)
    : call_(call),
      group_(group),
      agreement_(agreement),
      importer_(importer),
      sequence_(agreement.call_id().sequence) {}

IpcCall::Offer& IpcCall::offer_of(int rank) const noexcept {
  return *reinterpret_cast<Offer*>(group_.board->ipc_offer(rank));
}

void IpcCall::offer(const std::array<Residence, 2>& residences) {
  reason_ = fill_offer(residences);
  post(reason_.empty() ? IpcStep::offered : IpcStep::declined);
}

// Returns what keeps this rank from making one, if anything does.
std::string_view IpcCall::fill_offer(const std::array<Residence, 2>& residences) {
  if (call_.reducer != nullptr && call_.reducer->type == DataType::custom)
    return "its operator runs on the CPU";
  const CallBuffers buffers(call_, group_.rank, group_.size());
  if (call_.collective == Collective::all_to_all &&
      swaps_blocks_in_place(buffers, group_.rank, group_.size()))
    return "it is in place";

  Offer& own = offer_of(group_.rank);
  for (const Side side : kSides) {
    const auto& [allocation, is_elsewhere] = residences[side];
    if (is_elsewhere) return "a buffer is not within one allocation of device memory";
    Offer::Buffer& buffer = own.buffers[side];
    buffer.blocks = buffers.blocks(side);
    for (int index = 0; index < buffer.blocks; ++index) {
      const std::span block = buffers.block(side, index);
      const cu::Address address = cu::address_of(block.empty() ? allocation.base : block.data());
      if (!block.empty() && address % call_.element_bytes() != 0)
        return "a buffer is not aligned to its elements";
      buffer.block[index] = {address - cu::address_of(allocation.base), block.size()};
    }
    buffer.memory.id = 0;
    if (!allocation) continue;
    if (context_ != nullptr && context_ != allocation.context) return "its buffers are on two GPUs";
    context_ = allocation.context;
    const auto exported = gpu::export_buffer(allocation);
    if (!exported) return "CUDA cannot export a buffer's kind of memory";
    buffer.memory = *exported;
    bases_[group_.rank][side] = allocation.base;
  }
  own.signature = agreement_.signature();
  own.gpu = context_->uuid();
  own.exporter = gpu::own_exporter();
  return {};
}

// Sequentially consistent, as step_of() is: a worker that is ready and a rank that withdraws must
// not both miss the other's step.
void IpcCall::post(IpcStep step) {
  step_ = step;
  group_.board->ipc_state(group_.rank).step = ipc_step_word(sequence_, step);
  group_.board->wake_members();
  group_.messenger->note_movement();
}

// A rank that has yet to come to this call reads as withdrawn: it is waited for.
IpcStep IpcCall::step_of(int rank) const noexcept {
  const Board::IpcState& state = group_.board->ipc_state(rank);
  const std::uint64_t step = state.step;
  if (step >> kIpcStepBits < sequence_) return IpcStep::withdrawn;
  if (step >> kIpcStepBits == sequence_) return IpcStep(step % (1U << kIpcStepBits));
  // It has gone on, but cannot have had a later success without this rank.
  return state.last_success.load(std::memory_order_relaxed) == sequence_ ? IpcStep::done
                                                                         : IpcStep::declined;
}

bool IpcCall::has_passed(IpcStep step) const noexcept {
  for (int rank = 0; rank < group_.size(); ++rank) {
    const IpcStep reached = step_of(rank);
    if (reached != IpcStep::declined && reached < step) return false;
  }
  return true;
}

bool IpcCall::is_turned_down(IpcStep by, std::string_view what_rank_did) {
  for (int rank = 0; rank < group_.size(); ++rank) {
    const IpcStep reached = step_of(rank);
    if (reached != by && reached != IpcStep::declined) continue;
    if (reason_.empty())
      reason_ = fmt::format("rank {} {}", group_.world_ranks[rank], what_rank_did);
    return true;
  }
  return false;
}

IpcCall::Outcome IpcCall::advance() {
  if (step_ == IpcStep::offered) {
    // In this order, or a rank could decline between the two and go unnoticed.
    const bool have_all_come = has_passed(IpcStep::offered);
    if (is_turned_down(IpcStep::declined, "cannot use CUDA IPC for it")) return Outcome::declined;
    if (!have_all_come) return Outcome::pending;
    read_offers();
    if (std::ranges::count(workers_, group_.rank) == 0) {
      post(IpcStep::done);
    } else {
      post(map_buffers() ? IpcStep::ready : IpcStep::refused);
    }
  }
  if (step_ == IpcStep::declined) return Outcome::declined;

  if (!has_launched_) {
    if (!has_passed(IpcStep::refused)) return Outcome::pending;
    if (is_turned_down(IpcStep::refused, "cannot map the buffers or run the kernels"))
      return Outcome::declined;
    has_launched_ = true;
    if (step_ == IpcStep::ready) launch();
  }
  if (step_ == IpcStep::ready) {
    if (!kernels_ended_.is_reached()) return Outcome::pending;
    post(IpcStep::done);
  }
  if (!has_passed(IpcStep::done)) return Outcome::pending;
  // The store of this rank's next step publishes it.
  group_.board->ipc_state(group_.rank).last_success.store(sequence_, std::memory_order_relaxed);
  return Outcome::done;
}

void IpcCall::read_offers() {
  const Offer::Buffer& output = offer_of(group_.rank).buffers[kOutputSide];
  for (int rank = 0; rank < group_.size(); ++rank) {
    const Offer& offer = offer_of(rank);
    agreement_.check(offer.signature, group_.world_ranks[rank]);
    const Offer::Buffer& input = offer.buffers[kInputSide];
    if (call_.has_private_counts() && input.blocks > 0 && output.blocks > 0) {
      const std::uint64_t sent_bytes = input.block[input.blocks > 1 ? group_.rank : 0].bytes;
      const std::uint64_t room_bytes = output.block[output.blocks > 1 ? rank : 0].bytes;
      if (sent_bytes != room_bytes)
        agreement_.refuse_size(group_.world_ranks[rank], sent_bytes, room_bytes);
    }
    if (rank != group_.rank) importer_.hear_from(offer.exporter);
    const auto shares_gpu = [&](int worker) { return offer_of(worker).gpu == offer.gpu; };
    if (std::ranges::none_of(workers_, shares_gpu)) workers_.push_back(rank);
  }
}

bool IpcCall::map_buffers() {
  reason_ = why_no_kernels(*context_);
  for (int rank = 0; rank < group_.size() && reason_.empty(); ++rank) {
    const Offer& offer = offer_of(rank);
    for (const Side side : kSides) {
      const gpu::ExportedBuffer& memory = offer.buffers[side].memory;
      if (rank == group_.rank || memory.id == 0) continue;
      const auto& mapping =
          mappings_.emplace_back(importer_.map(*context_, offer.exporter, memory));
      bases_[rank][side] = mapping->data();
      if (mapping->data() != nullptr) continue;
      reason_ = fmt::format("{} cannot map the memory of rank {}: {}", context_->name(),
                            group_.world_ranks[rank], gpu::describe(mapping->refusal()));
    }
  }
  return reason_.empty();
}

void IpcCall::withdraw() noexcept {
  // A worker that has died stays ready for ever. Kernels take milliseconds.
  constexpr std::chrono::seconds kPatience{1};
  constexpr std::chrono::milliseconds kPause{1};
  const bool may_be_in_use = step_ >= IpcStep::ready;
  kernels_ended_.settle();
  group_.board->ipc_state(group_.rank).step = ipc_step_word(sequence_, IpcStep::withdrawn);
  const auto is_ready = [this](int worker) { return step_of(worker) == IpcStep::ready; };
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (may_be_in_use && std::ranges::any_of(workers_, is_ready) &&
         std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(kPause);
}

std::vector<int> IpcCall::awaited_ranks() const {
  IpcStep awaited = has_launched_ ? IpcStep::done : IpcStep::refused;
  if (step_ == IpcStep::offered) awaited = IpcStep::offered;
  std::vector<int> ranks;
  for (int rank = 0; rank < group_.size(); ++rank) {
    if (step_of(rank) < awaited) ranks.push_back(group_.world_ranks[rank]);
  }
  return ranks;
}

}  // namespace ringrun::detail
