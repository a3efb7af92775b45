// One mapping from which a heap cuts blocks: a part of the host's segment, or private memory.
#pragma once

#include "transport/shm/free_ranges.hpp"
#include "transport/shm/segment.hpp"

namespace ringrun::detail {

class Arena {
 public:
  explicit Arena(Mapping anonymous) : mapping_(std::move(anonymous)) {}
  // `file` is the segment's, and must stay open while the arena is shared.
  Arena(Mapping shared, int file, Extent extent)
      : mapping_(std::move(shared)), backing_(Backing::shared), file_(file), extent_(extent) {}

  AddressRange range() const noexcept {
    return {reinterpret_cast<std::uintptr_t>(mapping_.data()), mapping_.size()};
  }
  // Empty unless peers can map it.
  Extent shared_extent() const noexcept { return backing_ == Backing::shared ? extent_ : Extent{}; }

  // Gives these whole pages back to the system.
  void discard(AddressRange pages) noexcept;

  // From now on peers see none of this process's writes, and it sees none of theirs on the pages
  // that it has written. Other threads may use the memory meanwhile.
  void unshare() noexcept;

  // Before Linux 5.12, a child lacks the pages that an RDMA device has registered.
  void note_registration() noexcept { has_been_registered_ = true; }

  // The three steps of a fork. The parent makes the copy, since it may write as soon as it returns.
  void copy_for_child() noexcept;
  void drop_copy() noexcept { copy_ = {}; }
  void adopt_copy() noexcept;

 private:
  enum class Backing : std::uint8_t { anonymous, shared, unshared };

  bool needs_copy_at_fork() const noexcept {
    return backing_ == Backing::shared || has_been_registered_;
  }

  Mapping mapping_;
  Backing backing_ = Backing::anonymous;
  bool has_been_registered_ = false;
  int file_ = -1;
  Extent extent_;
  Mapping copy_;
};

}  // namespace ringrun::detail
