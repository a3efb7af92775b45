// The GPU allocations that are registered through dma-buf.
//
// A program may free one at any time, and get the same address for other memory. So they are known
// by their ids, which are never reused, and an address finds one only while a transfer leases it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "gpu/memory.hpp"
#include "transport/verbs/rails.hpp"

namespace ringrun::detail {

class GpuRegions {
 public:
  // Of those that the program has not registered. A freed one holds its memory until the next
  // sweep, so these also bound how much of the GPU can be lost to that.
  static constexpr std::size_t kMostCachedBytes = std::size_t{1} << 30;
  static constexpr std::size_t kMostCached = 64;

  GpuRegions(const Rails& rails, const DeedLog& log) : rails_(rails), log_(log) {}

  // Null if the allocation cannot be registered, or unless `is_asked_for`, does not fit the cache.
  // The result may outlive this object.
  std::shared_ptr<const void> lease(const gpu::Allocation& allocation, bool is_asked_for);
  // Deregisters what was freed, what was asked for and is leased no more, and what has long been
  // unused.
  void sweep() noexcept;

  bool empty() const noexcept { return entries_.empty(); }
  const Regions* find(const std::byte* data, std::size_t bytes) const noexcept;

 private:
  struct Entry {
    gpu::Allocation allocation;
    Regions region;  // empty after a failure, which is then not tried again
    bool is_asked_for = false;
    std::uint64_t last_use = 0;
    std::shared_ptr<const void> token = std::make_shared<char>();

    bool is_leased() const noexcept { return token.use_count() > 1; }
  };

  bool has_room_for(std::size_t bytes) const noexcept;

  const Rails& rails_;
  const DeedLog& log_;
  std::vector<Entry> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace ringrun::detail
