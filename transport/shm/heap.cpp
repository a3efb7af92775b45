#include "transport/shm/heap.hpp"

#include <sys/sysinfo.h>

#include <algorithm>

#include "transport/base/text.hpp"

namespace ringrun::detail {
namespace {

// A view of freed memory costs only addresses, since its owner discards the pages.
constexpr std::size_t kMostViews = 4096;

// Shared pages are found only when touched, when a shortage would kill the process.
void refuse_more_than_the_host_has(std::size_t bytes) {
  struct sysinfo host {};
  if (::sysinfo(&host) != 0 || bytes / host.mem_unit <= host.totalram + host.totalswap) return;
  throw Error(Fault::out_of_memory, "cannot allocate " + format_bytes(bytes),
              "that is more memory than this host has");
}

}  // namespace

// Peers may still have a view of a freed extent, which then serves again.
Extent SharedHeap::take_extent(std::size_t bytes) {
  const auto spare = spare_offsets_.extract(round_up(bytes, page_bytes()));
  return spare ? Extent{spare.mapped(), spare.key()} : segment_->reserve(bytes);
}

Mapping SharedHeap::map(Extent extent) {
  try {
    return segment_->map(extent);
  } catch (const Error&) {
    views_.clear();  // they may be what fills a limited address space
    return segment_->map(extent);
  }
}

std::byte* SharedHeap::allocate(std::size_t bytes) {
  refuse_more_than_the_host_has(bytes);
  bytes = std::max<std::size_t>(bytes, 1);
  const Extent extent = segment_ != nullptr ? take_extent(bytes) : Extent{};
  Mapping mapping = segment_ != nullptr ? map(extent) : Mapping::anonymous(bytes);
  std::byte* data = mapping.data();
  allocations_.emplace(data, Allocation{extent, std::move(mapping)});
  return data;
}

bool SharedHeap::owns(const void* allocation) const noexcept {
  return allocations_.contains(static_cast<const std::byte*>(allocation));
}

void SharedHeap::free(const void* allocation) {
  const auto node = allocations_.extract(static_cast<const std::byte*>(allocation));
  if (!node || segment_ == nullptr) return;
  const Extent& extent = node.mapped().extent;
  segment_->discard(extent);
  spare_offsets_.emplace(extent.bytes, extent.offset_bytes);
}

[[gnu::noinline]] HeapAddress SharedHeap::locate(const void* data,
                                                 std::size_t bytes) const noexcept {
  auto found = allocations_.upper_bound(static_cast<const std::byte*>(data));
  if (found == allocations_.begin()) return {};
  const auto& [start, allocation] = *--found;
  const std::uint64_t offset =
      reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(start);
  const std::uint64_t size = allocation.extent.bytes;
  return offset <= size && bytes <= size - offset ? HeapAddress{allocation.extent, offset}
                                                  : HeapAddress{};
}

std::shared_ptr<const Mapping> SharedHeap::view(Extent extent) {
  const auto found = views_.find(extent.offset_bytes);
  if (found != views_.end()) return found->second;
  if (views_.size() == kMostViews) views_.erase(views_.begin());
  auto mapping = std::make_shared<const Mapping>(map(extent));
  views_.emplace(extent.offset_bytes, mapping);
  return mapping;
}

}  // namespace ringrun::detail
