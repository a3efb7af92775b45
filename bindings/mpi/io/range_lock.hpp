// The file system's byte-range locks. They make an access atomic, and keep the caches of NFS
// clients from writing stale bytes over another host's.
#pragma once

#include "bindings/mpi/io/storage.hpp"

namespace ringrun::detail::mpi::io {

// Its holder only uses the disk, and never waits for another rank.
class RangeLock {
 public:
  // Locks nothing unless the access is atomic, or the storage locks every access.
  RangeLock(Storage& storage, ByteRange range, Direction direction, bool is_atomic) {
    if ((is_atomic || storage.locks_every_access_) && storage.is_writable_ && !range.is_empty()) {
      acquire(storage, range, direction, is_atomic);
    }
  }
  RangeLock(const RangeLock&) = delete;
  RangeLock& operator=(const RangeLock&) = delete;
  ~RangeLock() {
    if (storage_ != nullptr) release();
  }

  // Throws if the file system has no locks.
  static void check_support(const Storage& storage);
  // A rank of the file's group that is in an atomic access.
  static std::optional<int> find_holder(const Storage& storage);

 private:
  void acquire(Storage& storage, ByteRange range, Direction direction, bool is_atomic);
  void release() noexcept;

  Storage* storage_ = nullptr;
  std::unique_lock<std::mutex> other_threads_;
};

}  // namespace ringrun::detail::mpi::io
