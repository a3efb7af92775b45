// Lets the engine pack and unpack a collective's buffers a tile at a time.
#pragma once

#include <span>
#include <vector>

#include "bindings/mpi/datatypes/staging.hpp"
#include "collectives/engine/operation.hpp"

namespace ringrun::detail::mpi {

class PiecewisePacker final : public Packer {
 public:
  // Returns stand-ins for the buffers. What the engine writes to an input is dropped: that happens
  // only where a rank's result is its input.
  RankBlocks add(std::span<const Buffer> buffers, bool is_output);

  bool is_stand_in(const std::byte* address) const noexcept override;
  void pack(const std::byte* stand_in, std::byte* packed, std::size_t bytes) const override;
  void unpack(const std::byte* packed, std::byte* stand_in, std::size_t bytes) const override;

 private:
  struct Block {
    std::size_t start_bytes;
    Buffer buffer;
    Ref<Datatype> type;
    bool is_output;
    gpu::Allocation allocation;
  };

  const Block& block_at(std::size_t offset_bytes) const;

  std::vector<Block> blocks_;  // in order, and none is empty
  std::size_t total_bytes_ = 0;
};

}  // namespace ringrun::detail::mpi
