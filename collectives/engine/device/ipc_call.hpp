// A collective on one host whose buffers are all in device memory. The lowest rank on each GPU, its
// worker, maps all ranks' buffers and runs that GPU's share in one launch. Processes take turns on
// a GPU, so kernels never wait for each other: the ranks keep order on the board, in three steps.
//
// 1. Each rank offers its buffers once they are ready, or declines. A call on host memory counts as
//    declining. If any rank declines, all run the call's plan instead.
// 2. Workers map the buffers, and are ready or refuse. If any refuses, all run the plan.
// 3. Workers launch, and are done when their kernels are. Other ranks are done after step 1.
#pragma once

#include <string>
#include <vector>

#include "collectives/engine/agreement.hpp"
#include "collectives/engine/device/buffers.hpp"
#include "collectives/reduction/device_batch.hpp"
#include "gpu/ipc.hpp"

namespace ringrun::detail {

enum class IpcStep : std::uint8_t { declined, withdrawn, offered, refused, ready, done };
inline constexpr int kIpcStepBits = 3;

// For Board::IpcState::step.
constexpr std::uint64_t ipc_step_word(std::uint64_t sequence, IpcStep step) {
  return sequence << kIpcStepBits | std::uint64_t(step);
}

class IpcCall {
 public:
  static constexpr int kMostRanks = Board::kMostIpcMembers;
  static_assert(2 * kMostRanks <= DeviceBatch::kOperands);

  enum class Outcome : std::uint8_t { pending, done, declined };

  // The ranks of `group` are all on its board, and the agreement has begun the call.
  IpcCall(const Call& call, const Group& group, Agreement& agreement,
          const gpu::IpcImporter& importer);

  // Or declines, if this rank's buffers do not allow it.
  void offer(const std::array<Residence, 2>& residences);
  Outcome advance();
  // For a job that has failed. Afterwards no kernel touches this rank's buffers.
  void withdraw() noexcept;

  const std::string& why_declined() const noexcept { return reason_; }
  int gpus() const noexcept { return static_cast<int>(workers_.size()); }
  bool awaits_gpu() const noexcept { return has_launched_ && step_ == IpcStep::ready; }
  std::vector<int> awaited_ranks() const;

 private:
  struct Offer {
    struct Block {
      std::uint64_t offset_bytes;
      std::uint64_t bytes;
    };
    struct Buffer {
      gpu::ExportedBuffer memory;  // its id is 0 if the buffer is empty
      int blocks;
      std::array<Block, kMostRanks> block;
    };

    std::uint64_t signature;
    cu::Uuid gpu;
    gpu::Exporter exporter;
    std::array<Buffer, 2> buffers;
  };
  static_assert(sizeof(Offer) <= Board::kIpcOfferBytes);

  Offer& offer_of(int rank) const noexcept;
  std::string_view fill_offer(const std::array<Residence, 2>& residences);
  void post(IpcStep step);
  IpcStep step_of(int rank) const noexcept;
  bool has_passed(IpcStep step) const noexcept;
  bool is_turned_down(IpcStep by, std::string_view what_rank_did);
  void read_offers();
  bool map_buffers();

  // In ipc_kernels.cpp.
  void launch();
  void queue_reductions();
  void queue_copies();
  std::byte* address_of(int rank, Side side, int block = 0) const noexcept;
  std::pair<std::size_t, std::size_t> own_slice() const noexcept;
  bool works_for(int rank) const noexcept { return offer_of(rank).gpu == context_->uuid(); }

  const Call& call_;
  const Group& group_;
  Agreement& agreement_;
  const gpu::IpcImporter& importer_;
  std::uint64_t sequence_;
  gpu::Context* context_ = nullptr;
  IpcStep step_ = IpcStep::declined;
  bool has_launched_ = false;
  std::string reason_;
  std::vector<int> workers_;
  std::array<std::array<std::byte*, 2>, kMostRanks> bases_{};  // by rank and Side
  std::vector<std::shared_ptr<const gpu::IpcMapping>> mappings_;
  gpu::Event kernels_ended_;
};

}  // namespace ringrun::detail
