#include "collectives/engine/device/window.hpp"

#include <algorithm>
#include <bit>

#include "base/mapping.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

// Each copy costs some microseconds, but the first and the last stage overlap with nothing.
constexpr std::size_t kLeastCopyBytes = 256 * kKiB;
constexpr std::size_t kMostCopyBytes = kMiB;
constexpr std::size_t kCopiesPerChunk = 8;
constexpr std::size_t kStageBytes = 4 * kMiB;  // unless one tile of each chunk is more
constexpr std::size_t kSlotAlignmentBytes = 64;

}  // namespace

Window::Window(gpu::Context& context, Contents contents, std::size_t tiles, std::size_t tile_bytes,
               std::size_t stages)
    : context_(context), tiles_(tiles), tile_bytes_(tile_bytes), stages_(stages) {
  slots_ = slots_for(std::move(contents.used), true);
  if (tiles > 1) {
    const std::size_t copy_bytes =
        std::min(std::clamp(tiles * tile_bytes / kCopiesPerChunk, kLeastCopyBytes, kMostCopyBytes),
                 kStageBytes / std::max<std::size_t>(slots_.size(), 1));
    stage_tiles_ = std::bit_floor(std::max<std::size_t>(copy_bytes / tile_bytes, 1));
  }
  total_stages_ = (tiles + stage_tiles_ - 1) / stage_tiles_;

  const std::size_t ring_bytes = tiles > 1 ? stages * stage_tiles_ * tile_bytes : SIZE_MAX;
  std::size_t bytes = 0;
  for (Slot& slot : slots_) {
    slot.offset_bytes = bytes;
    bytes += round_up(std::min(slot.chunk.size(), ring_bytes), kSlotAlignmentBytes);
  }
  if (bytes > 0) memory_ = {context, bytes};
  downloads_ = slots_for(std::move(contents.downloads), contents.may_join);
  uploads_ = slots_for(std::move(contents.uploads), contents.may_join);
  for (auto* copies : {&downloads_, &uploads_}) {
    for (Slot& copy : *copies) copy.offset_bytes = offset_of(copy.chunk.data());
  }
}

Window::~Window() {
  for (gpu::Event& event : copied_) event.settle();
}

// Sorts the chunks, and makes one of those that share memory.
std::vector<Window::Slot> Window::slots_for(std::vector<Chunk> chunks, bool may_join) const {
  std::ranges::sort(chunks, {}, &Chunk::data);
  std::vector<Slot> slots;
  for (const Chunk chunk : chunks) {
    if (chunk.empty()) continue;
    if (!slots.empty()) {
      Chunk& last = slots.back().chunk;
      const std::size_t distance = chunk.data() - last.data();
      if (distance == 0 || (tiles_ == 1 && distance < last.size() + (may_join ? 1 : 0))) {
        last = {last.data(), std::max(last.size(), distance + chunk.size())};
        continue;
      }
    }
    slots.push_back({chunk});
  }
  return slots;
}

std::ptrdiff_t Window::offset_of(const std::byte* chunk) const noexcept {
  const auto start_of = [](const Slot& slot) -> const std::byte* { return slot.chunk.data(); };
  const Slot& slot = *std::prev(std::ranges::upper_bound(slots_, chunk, {}, start_of));
  return std::ptrdiff_t(slot.offset_bytes) + (chunk - slot.chunk.data());
}

// The slot's bytes in the window, which are none once its chunk has ended.
std::span<std::byte> Window::in_stage(const Slot& slot, std::size_t stage) const noexcept {
  const std::size_t stage_bytes = stage_tiles_ * tile_bytes_;
  if (stage * stage_bytes >= slot.chunk.size()) return {};
  return {data() + slot.offset_bytes + stage % stages_ * stage_bytes,
          std::min(stage_bytes, slot.chunk.size() - stage * stage_bytes)};
}

bool Window::may_fill(std::size_t stage, const IsFree& is_free) const {
  if (stage >= total_stages_ || stage >= drained_ + stages_) return false;
  return stage < stages_ || !is_free || std::ranges::all_of(downloads_, [&](const Slot& slot) {
           const std::span part = in_stage(slot, stage);
           return part.empty() || is_free(part.data(), part.size());
         });
}

void Window::copy_stage(gpu::Lane lane, std::size_t stage) {
  const bool is_upload = lane == gpu::Lane::upload;
  bool has_copied = false;
  for (const Slot& slot : is_upload ? uploads_ : downloads_) {
    const std::span part = in_stage(slot, stage);
    if (part.empty()) continue;
    std::byte* on_device = slot.chunk.data() + stage * stage_tiles_ * tile_bytes_;
    context_.copy(lane, is_upload ? on_device : part.data(), is_upload ? part.data() : on_device,
                  part.size());
    has_copied = true;
  }
  if (has_copied) copied_[stage % stages_] = gpu::Event::after(context_, lane);
}

bool Window::advance(const IsFree& is_free) {
  const std::size_t before = filling_ + ready_ + draining_ + drained_;
  while (draining_ < ready_ && std::min(tiles_, (draining_ + 1) * stage_tiles_) <= finished_tiles_)
    copy_stage(gpu::Lane::upload, draining_++);
  while (drained_ < draining_ && copied_[drained_ % stages_].is_reached()) ++drained_;
  while (may_fill(filling_, is_free)) copy_stage(gpu::Lane::download, filling_++);
  while (ready_ < filling_ && copied_[ready_ % stages_].is_reached()) ++ready_;
  return filling_ + ready_ + draining_ + drained_ != before;
}

void Window::wait_for_tile(std::size_t tile) {
  finish_tiles(tile);
  for (advance(); ready_tiles() <= tile; advance()) copied_[ready_ % stages_].wait();
}

void Window::drain() {
  finish_tiles(tiles_);
  for (advance(); !is_drained(); advance()) copied_[drained_ % stages_].wait();
}

}  // namespace ringrun::detail
