#include "transport/shm/heap.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "base/text.hpp"

namespace ringrun::detail {
namespace {

// A view of freed memory costs only addresses, since its owner discards the pages.
constexpr std::size_t kMostViews = 4096;
constexpr std::size_t kLeastBlockBytes = 64;  // a cache line
constexpr std::size_t kLeastArenaBytes = kMiB;
// Freeing a block of this size gives its pages back at once, as glibc's malloc does.
constexpr std::size_t kLeastDiscardedBytes = 128 * kKiB;

}  // namespace

void refuse_more_than_the_host_has(std::size_t bytes) {
  static const std::uint64_t host_bytes = [] {
    struct sysinfo host {};
    if (::sysinfo(&host) != 0) throw_system_error("find the size of this host's memory");
    return std::uint64_t{host.totalram + host.totalswap} * host.mem_unit;
  }();
  if (bytes <= host_bytes) return;
  throw Error(Fault::out_of_memory, "cannot allocate " + format_bytes(bytes),
              "that is more memory than this host has");
}

// All heaps of the process. Each changes only under the mutex, which is held across a fork.
struct SharedHeap::Process {
  std::mutex mutex;
  std::vector<std::unique_ptr<SharedHeap>> heaps;

  void for_each_arena(void (Arena::*step)() noexcept) {
    for (const auto& heap : heaps) {
      for (auto& [start, arena] : heap->arenas_) (arena.*step)();
    }
  }
  void drop_empty_orphans() {
    std::erase_if(heaps,
                  [](const auto& heap) { return heap->is_orphan_ && heap->block_bytes_.empty(); });
  }

  static void before_fork() {
    process().mutex.lock();
    process().for_each_arena(&Arena::copy_for_child);
  }
  static void after_fork_in_parent() {
    process().for_each_arena(&Arena::drop_copy);
    process().mutex.unlock();
  }
  static void after_fork_in_child() {
    process().for_each_arena(&Arena::adopt_copy);
    for (const auto& heap : process().heaps) heap->segment_ = nullptr;
    process().mutex.unlock();
  }
};

// Never destroyed, since exit handlers may use and free blocks.
SharedHeap::Process& SharedHeap::process() {
  static Process* const process = [] {
    const int error = ::pthread_atfork(Process::before_fork, Process::after_fork_in_parent,
                                       Process::after_fork_in_child);
    if (error != 0) throw_system_error("watch for forks", {}, error);
    return new Process;
  }();
  return *process;
}

SharedHeap::Owner SharedHeap::create(const Segment* segment) {
  const std::lock_guard lock(process().mutex);
  return Owner(
      process().heaps.emplace_back(std::unique_ptr<SharedHeap>(new SharedHeap(segment))).get());
}

void SharedHeap::Retire::operator()(SharedHeap* heap) const noexcept {
  const std::lock_guard lock(process().mutex);
  heap->is_orphan_ = true;
  heap->segment_ = nullptr;
  heap->views_.clear();
  process().drop_empty_orphans();
}

SharedHeap::~SharedHeap() {
  for (auto& [start, arena] : arenas_) arena.discard(arena.range());
}

// Peers may still have a view of a freed extent, which then serves again.
Arena SharedHeap::make_arena(std::size_t bytes) {
  if (segment_ == nullptr) return Arena(Mapping::anonymous(bytes));
  if (!file_) {
    file_ = Descriptor::checked(::fcntl(segment_->descriptor(), F_DUPFD_CLOEXEC, 0),
                                "allocate shared memory");
  }
  const auto spare = spare_offsets_.extract(bytes);
  const Extent extent =
      spare ? Extent{spare.mapped(), bytes} : segment_->reserve_if_plentiful(bytes);
  if (extent.bytes == 0) return Arena(Mapping::anonymous(bytes));
  return {map(extent), file_.get(), extent};
}

// Arenas grow with the heap, which keeps their number far below the kernel's limit on mappings.
AddressRange SharedHeap::add_arena(std::size_t least_bytes) {
  Arena arena = make_arena(std::max(
      {round_up(least_bytes, page_bytes()), kLeastArenaBytes, std::bit_floor(arena_bytes_ / 8)}));
  const AddressRange range = arena.range();
  arenas_.emplace(range.start, std::move(arena));
  arena_bytes_ += range.bytes;
  return free_ranges_.add(range, range);
}

Arena& SharedHeap::arena_of(std::uintptr_t address) {
  return std::prev(arenas_.upper_bound(address))->second;
}

Mapping SharedHeap::map(Extent extent) {
  try {
    return segment_->map(extent);
  } catch (const Error&) {
    views_.clear();  // they may be what fills a limited address space
    return segment_->map(extent);
  }
}

std::byte* SharedHeap::allocate(std::size_t bytes, std::size_t alignment_bytes) {
  const std::lock_guard lock(process().mutex);
  refuse_more_than_the_host_has(std::max(bytes, alignment_bytes));
  const std::size_t unit_bytes = bytes < page_bytes() ? kLeastBlockBytes : page_bytes();
  bytes = round_up(std::max<std::size_t>(bytes, 1), unit_bytes);
  alignment_bytes = std::max(alignment_bytes, unit_bytes);
  std::optional<std::uintptr_t> start = free_ranges_.take(bytes, alignment_bytes);
  if (!start) {
    const std::size_t padding_bytes = alignment_bytes > page_bytes() ? alignment_bytes : 0;
    start = free_ranges_.take_from(add_arena(bytes + padding_bytes), bytes, alignment_bytes);
  }
  auto* block = reinterpret_cast<std::byte*>(*start);
  block_bytes_.emplace(block, bytes);
  return block;
}

bool SharedHeap::owns(const void* block) const noexcept {
  const std::lock_guard lock(process().mutex);
  return block_bytes_.contains(block);
}

void SharedHeap::free(const void* block) {
  const std::lock_guard lock(process().mutex);
  free_locked(block);
}

bool SharedHeap::free_orphaned(const void* block) {
  const std::lock_guard lock(process().mutex);
  const auto owner = std::ranges::find_if(process().heaps, [block](const auto& heap) {
    return heap->is_orphan_ && heap->block_bytes_.contains(block);
  });
  if (owner == process().heaps.end()) return false;
  (*owner)->free_locked(block);
  process().drop_empty_orphans();
  return true;
}

void SharedHeap::free_locked(const void* block) {
  const AddressRange freed{reinterpret_cast<std::uintptr_t>(block),
                           block_bytes_.extract(block).mapped()};
  Arena& arena = arena_of(freed.start);
  const AddressRange whole = arena.range();
  const bool is_empty = free_ranges_.add(freed, whole) == whole;
  // A heap's only small arena stays, so that a loop of allocating and freeing makes no system call.
  if (!is_empty || arena_bytes_ == kLeastArenaBytes) {
    if (freed.bytes >= kLeastDiscardedBytes) arena.discard(freed);
    return;
  }
  arena.discard(whole);
  if (const Extent extent = arena.shared_extent(); extent.bytes != 0)
    spare_offsets_.emplace(extent.bytes, extent.offset_bytes);
  free_ranges_.remove(whole);
  arena_bytes_ -= whole.bytes;
  arenas_.erase(whole.start);
}

void SharedHeap::note_registration(const void* block) {
  const std::lock_guard lock(process().mutex);
  arena_of(reinterpret_cast<std::uintptr_t>(block)).note_registration();
}

// Only the owner changes a heap that is no orphan, so it may read with no lock.
[[gnu::noinline]] HeapAddress SharedHeap::locate(const void* data,
                                                 std::size_t bytes) const noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  const auto next = arenas_.upper_bound(address);
  if (next == arenas_.begin()) return {};
  const auto& [start, arena] = *std::prev(next);
  const Extent extent = arena.shared_extent();
  const std::uint64_t offset = address - start;
  return offset <= extent.bytes && bytes <= extent.bytes - offset ? HeapAddress{extent, offset}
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

void SharedHeap::unshare(std::span<std::byte> output) noexcept {
  const std::lock_guard lock(process().mutex);
  for (auto& [start, arena] : arenas_) arena.unshare();
  // A write gives this process its own copy of a page.
  const auto start = reinterpret_cast<std::uintptr_t>(output.data());
  for (std::uintptr_t address = start; address < start + output.size();
       address = round_up(address + 1, page_bytes())) {
    auto* byte = reinterpret_cast<volatile std::byte*>(address);
    *byte = *byte;
  }
}

}  // namespace ringrun::detail
