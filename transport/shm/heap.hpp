// Memory that programs get from the library, and that the other ranks of the host can map.
//
// To the program it is like malloc's: a forked child has its own copy, and a block lasts until it
// is freed, even if the job has ended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>

#include "transport/shm/arena.hpp"

namespace ringrun::detail {

// A place in one rank's heap, in terms that the others understand.
struct HeapAddress {
  Extent extent;  // empty: not in the heap
  std::uint64_t offset_bytes = 0;
};

// Shared pages are found only when touched, when a shortage would kill the process.
void refuse_more_than_the_host_has(std::size_t bytes);

// Its owner calls it from one thread at a time.
class SharedHeap {
 public:
  // A heap that still has blocks when its owner lets go becomes an orphan, until they are freed.
  struct Retire {
    void operator()(SharedHeap* heap) const noexcept;
  };
  using Owner = std::unique_ptr<SharedHeap, Retire>;

  // Without a segment the memory is private, and nothing can be located.
  static Owner create(const Segment* segment);
  // Frees a block of an orphan, from any thread. Returns false if it is no such block.
  static bool free_orphaned(const void* block);

  SharedHeap(const SharedHeap&) = delete;
  SharedHeap& operator=(const SharedHeap&) = delete;
  ~SharedHeap();

  // `alignment_bytes` is a power of two.
  std::byte* allocate(std::size_t bytes, std::size_t alignment_bytes = 1);
  bool owns(const void* block) const noexcept;
  void free(const void* block);
  void note_registration(const void* block);

  // Where these bytes are, if peers can map them.
  HeapAddress locate(const void* data, std::size_t bytes) const noexcept;

  // A peer's arena, which stays mapped while the result is held and for a while after.
  std::shared_ptr<const Mapping> view(Extent extent);

  // For a job that fails while peers use the heap. They go on reading the bytes as they are now,
  // and what they still write to `output` never shows here.
  void unshare(std::span<std::byte> output = {}) noexcept;

 private:
  struct Process;

  explicit SharedHeap(const Segment* segment) : segment_(segment) {}
  static Process& process();

  Arena make_arena(std::size_t bytes);
  AddressRange add_arena(std::size_t least_bytes);
  Arena& arena_of(std::uintptr_t address);
  void free_locked(const void* block);
  Mapping map(Extent extent);

  const Segment* segment_;  // null once new arenas must be private
  Descriptor file_;         // the segment's, which an orphan outlives
  bool is_orphan_ = false;
  std::map<std::uintptr_t, Arena> arenas_;
  std::size_t arena_bytes_ = 0;  // of them all
  FreeRanges free_ranges_;
  std::unordered_map<const void*, std::size_t> block_bytes_;
  std::multimap<std::uint64_t, std::uint64_t> spare_offsets_;      // of freed extents, by size
  std::map<std::uint64_t, std::shared_ptr<const Mapping>> views_;  // by offset, so oldest first
};

}  // namespace ringrun::detail
