#include "transport/shm/arena.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace ringrun::detail {

void Arena::discard(AddressRange pages) noexcept {
  // An unshared page that was dropped would show the peers' writes again.
  if (backing_ == Backing::unshared) return;
  ::madvise(reinterpret_cast<void*>(pages.start), pages.bytes,
            backing_ == Backing::shared ? MADV_REMOVE : MADV_DONTNEED);
}

void Arena::unshare() noexcept {
  if (backing_ != Backing::shared) return;
  if (mapping_.take_pages_of(
          Mapping::try_copy_on_write(file_, extent_.offset_bytes, extent_.bytes)))
    backing_ = Backing::unshared;
}

void Arena::copy_for_child() noexcept {
  if (!needs_copy_at_fork()) return;
  copy_ = Mapping::try_anonymous(mapping_.size());
  if (copy_.size() == 0) return;  // a fork handler cannot fail; see adopt_copy()
  if (backing_ != Backing::shared) {
    std::memcpy(copy_.data(), mapping_.data(), mapping_.size());
    return;
  }
  // Reading a page that was never touched would allocate it, so the file's holes are skipped.
  const auto start = static_cast<off_t>(extent_.offset_bytes);
  const auto end = static_cast<off_t>(start + extent_.bytes);
  for (off_t data = ::lseek(file_, start, SEEK_DATA); data >= start && data < end;) {
    const off_t hole = std::clamp(::lseek(file_, data, SEEK_HOLE), data + 1, end);
    std::memcpy(copy_.data() + (data - start), mapping_.data() + (data - start), hole - data);
    data = ::lseek(file_, hole, SEEK_DATA);
  }
}

void Arena::adopt_copy() noexcept {
  if (!needs_copy_at_fork()) return;
  // With no copy the child can still run another program, but cannot touch its parent's memory.
  if (!mapping_.take_pages_of(std::move(copy_)))
    ::mprotect(mapping_.data(), mapping_.size(), PROT_NONE);
  backing_ = Backing::anonymous;
  has_been_registered_ = false;
}

}  // namespace ringrun::detail
