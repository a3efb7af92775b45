// Memory that programs get from the library, and that the other ranks of the host can map.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "transport/shm/segment.hpp"

namespace ringrun::detail {

// A place in one rank's allocation, in terms that the others understand.
struct HeapAddress {
  Extent extent;  // empty: not in the heap
  std::uint64_t offset_bytes = 0;
};

class SharedHeap {
 public:
  // Without a segment the memory is private, and nothing can be located.
  explicit SharedHeap(const Segment* segment) : segment_(segment) {}

  std::byte* allocate(std::size_t bytes);
  bool owns(const void* allocation) const noexcept;
  void free(const void* allocation);

  // Where these bytes are, if they lie within one allocation of this rank.
  HeapAddress locate(const void* data, std::size_t bytes) const noexcept;

  // A peer's allocation, which stays mapped while the result is held and for a while after.
  std::shared_ptr<const Mapping> view(Extent extent);

 private:
  struct Allocation {
    Extent extent;
    Mapping mapping;
  };

  Extent take_extent(std::size_t bytes);
  Mapping map(Extent extent);

  const Segment* segment_;
  std::multimap<std::uint64_t, std::uint64_t> spare_offsets_;  // of freed extents, by size
  std::map<const std::byte*, Allocation> allocations_;
  std::map<std::uint64_t, std::shared_ptr<const Mapping>> views_;  // by offset, so oldest first
};

}  // namespace ringrun::detail
