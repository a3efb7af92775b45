#include "objectstore/storage/name_locks.hpp"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "objectstore/protocol/digest.hpp"
#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

constexpr const char* kLockFile = "locks";
// Whoever could read the file could hold up every write with a read lock.
constexpr mode_t kLockFileMode = 0622;
constexpr std::chrono::microseconds kFirstLockPause{200};
constexpr std::chrono::microseconds kLongestLockPause{20'000};

// Every server must pick the same byte, so this is part of the layout.
off_t byte_of(const std::string& name) {
  const std::string digits = hex(digest_of(HashAlgorithm::sha256, name)).substr(0, 15);
  return static_cast<off_t>(parse_unsigned(digits, 16).value_or(0));
}

[[noreturn]] void throw_still_locked(const std::string& name) {
  throw S3Error(kSlowDown, "another request is still changing {}; try again", quote(name));
}

}  // namespace

NameLocks::Lock::Lock(NameLocks& locks, std::string name, std::chrono::seconds timeout)
    : locks_(&locks), name_(std::move(name)) {
  const Deadline deadline = std::chrono::steady_clock::now() + timeout;
  std::unique_lock guard(locks.mutex_);
  if (!locks.released_.wait_until(guard, deadline, [&] { return !locks.held_.contains(name_); })) {
    throw_still_locked(name_);
  }
  locks.held_.insert(name_);
  guard.unlock();
  try {
    file_ = locks.lock_in_file(name_, deadline);
  } catch (...) {
    unlock();
    throw;
  }
}

void NameLocks::Lock::unlock() noexcept {
  NameLocks* locks = std::exchange(locks_, nullptr);
  if (locks == nullptr) return;
  file_.reset();
  const std::lock_guard guard(locks->mutex_);
  locks->held_.erase(name_);
  locks->released_.notify_all();
}

void NameLocks::open(int folder) {
  folder_ = folder;
  open_file();
}

Descriptor NameLocks::open_file() const {
  Descriptor file(::openat(
      folder_, kLockFile, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, kLockFileMode));
  if (!file) throw_file_error("open its lock file");
  return file;
}

// Polls, because F_OFD_SETLKW has no timeout.
Descriptor NameLocks::lock_in_file(const std::string& name, Deadline deadline) const {
  Descriptor file = open_file();
  const struct flock range {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte_of(name), .l_len = 1
  };
  for (auto pause = kFirstLockPause; ::fcntl(file.get(), F_OFD_SETLK, &range) != 0;
       pause = std::min(2 * pause, kLongestLockPause)) {
    if (errno == ENOLCK || errno == ENOSYS || errno == ENOTSUP) return {};
    if (errno != EAGAIN && errno != EACCES && errno != EINTR) throw_file_error("take a lock");
    if (std::chrono::steady_clock::now() > deadline) throw_still_locked(name);
    std::this_thread::sleep_for(pause);
  }
  return file;
}

}  // namespace ringrun::detail::store
