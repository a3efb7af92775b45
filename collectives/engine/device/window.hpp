// A moving copy, in pinned host memory, of the tiles of device buffers that a call is working on.
//
// The window is a ring of stages, each of some tiles of every chunk. While the CPU works on one
// stage, the GPU fills those after it and empties those before it. The CPU sends from the window
// and receives into it, so it copies no more than in a call on host memory.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "collectives/schedule.hpp"
#include "gpu/context.hpp"

namespace ringrun::detail {

class Window {
 public:
  // A chunk over all its tiles. With several tiles, chunks that overlap start at the same address,
  // unless they are only read.
  using Chunk = std::span<std::byte>;
  struct Contents {
    std::vector<Chunk> used;
    std::vector<Chunk> downloads;  // these two are among the used
    std::vector<Chunk> uploads;
    // Whether one copy may cover chunks that adjoin, because they are in the same allocation.
    bool may_join = false;
  };
  using IsFree = std::function<bool(std::byte* data, std::size_t bytes)>;

  static constexpr std::size_t kMostStages = kTilesInFlight;

  // `stages` is a power of two.
  Window(gpu::Context& context, Contents contents, std::size_t tiles, std::size_t tile_bytes,
         std::size_t stages);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  // Tile t of a chunk is at data() + offset_of(chunk) + (t & tile_mask()) * tile_bytes.
  std::byte* data() const noexcept { return memory_.data(); }
  std::ptrdiff_t offset_of(const std::byte* chunk) const noexcept;
  std::size_t tile_mask() const noexcept { return stages_ * stage_tiles_ - 1; }
  std::byte* tile_of(const std::byte* chunk, std::size_t tile) const noexcept {
    return data() + offset_of(chunk) + (tile & tile_mask()) * tile_bytes_;
  }

  // Lets these first tiles go to the GPU.
  void finish_tiles(std::size_t tiles) noexcept { finished_tiles_ = tiles; }
  // Starts the copies that are due, and says whether anything changed. A stage is filled again only
  // when `is_free` holds for its bytes, if that is given.
  bool advance(const IsFree& is_free = {});
  std::size_t ready_tiles() const noexcept { return std::min(tiles_, ready_ * stage_tiles_); }
  bool is_drained() const noexcept { return drained_ == total_stages_; }
  bool awaits_gpu() const noexcept { return ready_ < filling_ || drained_ < draining_; }

  // For a caller that finishes tiles in order: each blocks until its copies have ended.
  void wait_for_tile(std::size_t tile);
  void drain();

  // For a window that is given up. Its copies use the memory until it is destroyed.
  gpu::PinnedBuffer take_memory() noexcept { return std::move(memory_); }

 private:
  struct Slot {
    Chunk chunk;
    std::size_t offset_bytes = 0;
  };

  std::vector<Slot> slots_for(std::vector<Chunk> chunks, bool may_join) const;
  std::span<std::byte> in_stage(const Slot& slot, std::size_t stage) const noexcept;
  bool may_fill(std::size_t stage, const IsFree& is_free) const;
  void copy_stage(gpu::Lane lane, std::size_t stage);

  gpu::Context& context_;
  std::size_t tiles_;
  std::size_t tile_bytes_;
  std::size_t stages_;
  std::size_t stage_tiles_ = 1;
  std::size_t total_stages_;
  std::vector<Slot> slots_;  // by address
  std::vector<Slot> downloads_;
  std::vector<Slot> uploads_;
  gpu::PinnedBuffer memory_;

  // Counts of stages, each at least as large as the next.
  std::size_t filling_ = 0;
  std::size_t ready_ = 0;
  std::size_t draining_ = 0;
  std::size_t drained_ = 0;
  std::size_t finished_tiles_ = 0;
  std::array<gpu::Event, kMostStages> copied_;  // the latest copies of each place in the ring
};

}  // namespace ringrun::detail
