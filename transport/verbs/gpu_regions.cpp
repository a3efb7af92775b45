#include "transport/verbs/gpu_regions.hpp"

#include <algorithm>

namespace ringrun::detail {
namespace {

// A registration takes far longer than a copy. So a program that cycles through more than the cache
// holds keeps the ones that it has, and copies the rest.
constexpr std::uint64_t kUsesUntilStale = 1024;

bool is_still_allocated(const gpu::Allocation& allocation) noexcept {
  try {
    return gpu::locate(allocation.base).id == allocation.id;
  } catch (const std::exception&) {
    return false;  // its GPU has failed
  }
}

}  // namespace

std::shared_ptr<const void> GpuRegions::lease(const gpu::Allocation& allocation,
                                              bool is_asked_for) {
  ++uses_;
  const auto id_of = [](const Entry& entry) { return entry.allocation.id; };
  auto found = std::ranges::find(entries_, allocation.id, id_of);
  if (found == entries_.end()) {
    sweep();
    if (!is_asked_for && !has_room_for(allocation.bytes)) return nullptr;
    found = entries_.insert(
        entries_.end(),
        {allocation, Regions::on_gpu(rails_, allocation, Access::remote_write, log_)});
  }
  found->last_use = uses_;
  found->is_asked_for |= is_asked_for;
  return found->region ? found->token : nullptr;
}

void GpuRegions::sweep() noexcept {
  std::erase_if(entries_, [this](const Entry& entry) {
    const bool is_wanted = !entry.is_asked_for && uses_ - entry.last_use < kUsesUntilStale;
    return !(entry.is_leased() || is_wanted) || !is_still_allocated(entry.allocation);
  });
}

bool GpuRegions::has_room_for(std::size_t bytes) const noexcept {
  std::size_t cached = 0;
  for (const Entry& entry : entries_) {
    if (entry.is_asked_for) continue;
    ++cached;
    if (entry.region) bytes += entry.allocation.bytes;
  }
  return cached < kMostCached && bytes <= kMostCachedBytes;
}

const Regions* GpuRegions::find(const std::byte* data, std::size_t bytes) const noexcept {
  for (const Entry& entry : entries_) {
    const std::size_t offset_bytes = cu::address_of(data) - cu::address_of(entry.allocation.base);
    if (offset_bytes < entry.allocation.bytes && bytes <= entry.allocation.bytes - offset_bytes &&
        entry.is_leased()) {
      return &entry.region;
    }
  }
  return nullptr;
}

}  // namespace ringrun::detail
