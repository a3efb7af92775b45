#include "bindings/mpi/io/storage.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/io/file_error.hpp"
#include "bindings/mpi/io/range_lock.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::io {
namespace {

// Each piece of a long transfer counts as progress, so that it is not taken for a stall.
constexpr MPI_Count kMostBytesPerSystemCall = 64 * kMiB;
// Describing a shorter transfer would add noticeably to its time.
constexpr MPI_Count kLeastDescribedBytes = 256 * kKiB;

template <typename Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

Storage::FileSystem file_system_of(int descriptor) {
  constexpr std::uint32_t kXfsMagic = 0x58465342;  // older kernels' headers lack it
  struct statfs facts {};
  if (::fstatfs(descriptor, &facts) != 0) return Storage::FileSystem::other;
  switch (static_cast<std::uint32_t>(facts.f_type)) {
    case BTRFS_SUPER_MAGIC:
    case EXT4_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case TMPFS_MAGIC:
    case kXfsMagic: return Storage::FileSystem::local;
    case NFS_SUPER_MAGIC: return Storage::FileSystem::nfs;
    default: return Storage::FileSystem::other;
  }
}

// Calls `move(offset, bytes)` once for the start of `range`. Returns its bytes, or minus errno.
template <typename Move>
MPI_Count move_piece(const Storage& storage, ByteRange range, Move move) {
  std::optional<DiskWait> described;
  if (range.bytes() >= kLeastDescribedBytes) described.emplace(storage);
  const MPI_Count bytes = std::min(range.bytes(), kMostBytesPerSystemCall);
  const ssize_t moved = uninterrupted([&] { return move(range.first, bytes); });
  return moved < 0 ? -errno : moved;
}

}  // namespace

int Storage::try_open(int flags, mode_t permissions) {
  const DiskWait described(*this);
  const auto open_with = [&](int all_flags) {
    return uninterrupted([&] { return ::open(path_.c_str(), all_flags | O_CLOEXEC, permissions); });
  };
  // A file can be mapped only if it is open for reading too.
  const bool only_writes = (flags & O_ACCMODE) == O_WRONLY;
  int opened = open_with(only_writes ? (flags & ~O_ACCMODE) | O_RDWR : flags);
  if (opened < 0 && only_writes && errno == EACCES) opened = open_with(flags);
  if (opened < 0) return errno;
  Descriptor owner(opened);

  struct stat facts {};
  if (::fstat(opened, &facts) != 0) return errno;
  if (S_ISDIR(facts.st_mode)) return EISDIR;
  descriptor_ = std::move(owner);
  file_system_ = S_ISREG(facts.st_mode) ? file_system_of(opened) : FileSystem::other;
  preferred_block_bytes_ = facts.st_blksize;
  is_writable_ = (flags & O_ACCMODE) != O_RDONLY;
  return 0;
}

void Storage::write(const std::byte* data, ByteRange range) {
  while (!range.is_empty()) {
    const MPI_Count written = move_piece(*this, range, [&](MPI_Offset offset, MPI_Count bytes) {
      return ::pwrite(descriptor(), data, bytes, offset);
    });
    if (written <= 0) fail_losing_data("write", written < 0 ? -written : ENOSPC);
    needs_sync_.store(true, std::memory_order_relaxed);
    data += written;
    range.first += written;
  }
}

MPI_Count Storage::read(std::byte* data, ByteRange range) {
  MPI_Count total = 0;
  while (!range.is_empty()) {
    const MPI_Count got = move_piece(*this, range, [&](MPI_Offset offset, MPI_Count bytes) {
      return ::pread(descriptor(), data + total, bytes, offset);
    });
    if (got < 0) throw FileError("read", path_, static_cast<int>(-got));
    if (got == 0) break;
    total += got;
    range.first += got;
  }
  return total;
}

MPI_Offset Storage::size_bytes() {
  const RangeLock forgets_cached_size(*this, {0, 1}, Direction::write, false);
  const MPI_Offset bytes = ::lseek(descriptor(), 0, SEEK_END);
  if (bytes < 0) throw FileError("find the size of", path_, errno);
  return bytes;
}

void Storage::resize(MPI_Offset bytes) {
  const DiskWait described(*this);
  if (uninterrupted([&] { return ::ftruncate(descriptor(), bytes); }) != 0) {
    throw FileError("resize", path_, errno);
  }
  needs_sync_.store(true, std::memory_order_relaxed);
}

void Storage::preallocate(MPI_Offset bytes) {
  const DiskWait described(*this);
  int error_number = bytes > 0 ? EINTR : 0;
  while (error_number == EINTR) error_number = ::posix_fallocate(descriptor(), 0, bytes);
  if (error_number != 0) throw FileError("preallocate", path_, error_number);
  needs_sync_.store(true, std::memory_order_relaxed);
}

void Storage::sync() {
  if (!needs_sync_.exchange(false, std::memory_order_relaxed)) return;
  const DiskWait described(*this);
  // EINVAL is for a file that has nothing to sync, such as /dev/null.
  if (uninterrupted([&] { return ::fdatasync(descriptor()); }) != 0 && errno != EINVAL) {
    fail_losing_data("sync", errno);
  }
}

// A network file system may report a failed write only now.
void Storage::close() {
  const DiskWait described(*this);
  if (::close(descriptor_.release()) != 0 && errno != EINTR) fail_losing_data("close", errno);
}

// Errors of files return by default, and many programs never look at them.
void Storage::fail_losing_data(const char* action, int error_number) const {
  const FileError error(action, path_, error_number);
  warn_once("data lost in a file",
            fmt::format("rank {} {}", ringrun_world_rank(comm_.native, comm_.rank), error.what()));
  throw FileError(error);
}

Wait Storage::describe_wait() const {
  Wait wait{.context = kWorldContext};
  if (!awaits_lock_.load(std::memory_order_relaxed)) {
    wait.call = fmt::format("the file system of {}", quote_path(path_));
  } else if (const std::optional<int> holder = RangeLock::find_holder(*this)) {
    wait.peers = {ringrun_world_rank(comm_.native, *holder)};
    wait.call = fmt::format("lock on {} held by rank {}", quote_path(path_), wait.peers[0]);
  } else {
    wait.call = fmt::format("lock on {} held by another process", quote_path(path_));
  }
  return wait;
}

DiskWait::DiskWait(const Storage& storage, Clock::time_point since) {
  if (CallName::current() == nullptr) return;
  Wait wait = storage.describe_wait();
  wait.since = since;
  running_runtime()->journal().set_wait(std::move(wait));
}

DiskWait::~DiskWait() {
  if (CallName::current() != nullptr) environment.runtime->journal().set_wait(std::nullopt);
}

}  // namespace ringrun::detail::mpi::io
