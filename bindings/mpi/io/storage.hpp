// One rank's descriptor of a file. Any thread may use it, and its calls block on the disk.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>

#include "base/descriptor.hpp"
#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/io/byte_range.hpp"
#include "collectives/journal.hpp"

namespace ringrun::detail::mpi::io {

class Storage {
 public:
  enum class FileSystem {
    local,  // one page cache serves all writers, and mappings too
    nfs,
    other,
  };

  Storage(std::string path, const Comm& comm) : path_(std::move(path)), comm_(comm) {}

  // Takes the flags of open(2). Returns 0, or the error's number.
  int try_open(int flags, mode_t permissions);
  // From now on every access locks its range, as atomic mode does.
  void lock_every_access() { locks_every_access_ = true; }

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_.get(); }
  FileSystem file_system() const { return file_system_; }
  MPI_Count preferred_block_bytes() const { return preferred_block_bytes_; }

  // Writes all of it, or throws.
  void write(const std::byte* data, ByteRange range);
  // Returns the bytes read, which are fewer only at the end of the file.
  MPI_Count read(std::byte* data, ByteRange range);
  MPI_Offset size_bytes();
  void resize(MPI_Offset bytes);
  void preallocate(MPI_Offset bytes);
  // Brings this rank's writes to the device.
  void sync();
  void close();

  // What a thread that is stuck in one of these calls waits for.
  Wait describe_wait() const;

 private:
  friend class RangeLock;

  [[noreturn]] void fail_losing_data(const char* action, int error_number) const;

  std::string path_;
  const Comm& comm_;
  Descriptor descriptor_;
  FileSystem file_system_ = FileSystem::other;
  MPI_Count preferred_block_bytes_ = 0;
  bool is_writable_ = false;
  bool locks_every_access_ = false;
  std::atomic<bool> needs_sync_ = false;
  std::mutex lock_mutex_;  // the kernel takes the threads of a rank for one holder
  std::atomic<bool> awaits_lock_ = false;
};

// Shows verdicts that the program's thread waits for the file system, outside the wait loop. It
// does nothing on a disk thread, whose job is described by the call that awaits it.
class DiskWait {
 public:
  using Clock = std::chrono::steady_clock;

  explicit DiskWait(const Storage& storage, Clock::time_point since = Clock::now());
  DiskWait(const DiskWait&) = delete;
  DiskWait& operator=(const DiskWait&) = delete;
  ~DiskWait();
};

}  // namespace ringrun::detail::mpi::io
