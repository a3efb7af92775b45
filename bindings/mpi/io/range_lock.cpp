#include "bindings/mpi/io/range_lock.hpp"

#include <fcntl.h>

#include <thread>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/io/file_error.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::io {
namespace {

constexpr std::chrono::microseconds kFirstLockPause{20};
constexpr std::chrono::microseconds kLongestLockPause{5000};

// The kernel does not say who holds a lock. So a holder also locks the byte at this offset plus
// its rank.
constexpr MPI_Offset kFirstNameTag = kPastAllOffsets;

// An empty range reaches to infinity.
struct flock lock_request(short type, ByteRange range) {
  struct flock request {};
  request.l_type = type;
  request.l_whence = SEEK_SET;
  request.l_start = range.first;
  request.l_len = range.bytes();
  return request;
}

// The locks are those of the open file, so they outlast the program's closing of another
// descriptor.
bool try_lock_range(const Storage& storage, short type, ByteRange range) {
  struct flock request = lock_request(type, range);
  if (::fcntl(storage.descriptor(), F_OFD_SETLK, &request) == 0) return true;
  if (errno == EAGAIN || errno == EACCES || errno == EINTR) return false;
  throw FileError("lock", storage.path(), errno);
}

// It polls, since a blocked fcntl could neither follow the holder nor see the job fail.
void await_range(const Storage& storage, short type, ByteRange range) {
  const Wiring& wiring = running_runtime()->wiring();
  const DiskWait::Clock::time_point since = DiskWait::Clock::now();
  std::optional<DiskWait> described;
  std::chrono::microseconds pause = kFirstLockPause;
  do {
    if (wiring.has_failed()) throw Error(wiring.verdict());
    if (pause == kLongestLockPause) described.emplace(storage, since);
    std::this_thread::sleep_for(pause);
    pause = std::min(2 * pause, kLongestLockPause);
  } while (!try_lock_range(storage, type, range));
}

}  // namespace

void RangeLock::acquire(Storage& storage, ByteRange range, Direction direction, bool is_atomic) {
  other_threads_ = std::unique_lock(storage.lock_mutex_);
  const short type = direction == Direction::write ? F_WRLCK : F_RDLCK;
  if (!try_lock_range(storage, type, range)) {
    std::optional<MpiError> failure;
    storage.awaits_lock_.store(true, std::memory_order_relaxed);
    keep_failure(failure, [&] { await_range(storage, type, range); });
    storage.awaits_lock_.store(false, std::memory_order_relaxed);
    if (failure) throw MpiError(*failure);
  }
  storage_ = &storage;
  if (!is_atomic) return;
  const MPI_Offset tag = kFirstNameTag + storage.comm_.rank;
  struct flock request = lock_request(F_WRLCK, {tag, tag + 1});
  ::fcntl(storage.descriptor(), F_OFD_SETLK, &request);  // only verdicts depend on it
}

// NFS writes the data out now. It keeps an error for the next sync or close.
void RangeLock::release() noexcept {
  struct flock request = lock_request(F_UNLCK, {});
  while (::fcntl(storage_->descriptor(), F_OFD_SETLK, &request) != 0 && errno == EINTR) continue;
}

void RangeLock::check_support(const Storage& storage) {
  struct flock request = lock_request(F_WRLCK, {});
  if (storage.is_writable_ && ::fcntl(storage.descriptor(), F_OFD_GETLK, &request) != 0) {
    throw FileError("lock", storage.path(), errno);
  }
}

std::optional<int> RangeLock::find_holder(const Storage& storage) {
  const ByteRange tags{kFirstNameTag, kFirstNameTag + storage.comm_.size};
  struct flock found = lock_request(F_WRLCK, tags);
  if (::fcntl(storage.descriptor(), F_OFD_GETLK, &found) != 0) return std::nullopt;
  if (found.l_type == F_UNLCK || found.l_len != 1) return std::nullopt;
  return static_cast<int>(found.l_start - kFirstNameTag);
}

}  // namespace ringrun::detail::mpi::io
