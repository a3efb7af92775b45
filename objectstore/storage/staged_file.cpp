#include "objectstore/storage/staged_file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <climits>

#include "objectstore/protocol/digest.hpp"
#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::uint64_t kWritebackBytes = 8 * kMiB;
constexpr std::time_t kAbandonedSeconds = 24 * 3600;

std::string this_hosts_prefix() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return encode_component(name.data()) + '+';
}

}  // namespace

StagedFile::StagedFile(int staging_folder, const Records& records, std::uint64_t bytes)
    : staging_folder_(staging_folder),
      records_(records),
      name_(this_hosts_prefix() + random_hex(16)) {
  file_.reset(
      ::openat(staging_folder_, name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file_) throw_file_error("create a file");
  ::flock(file_.get(), LOCK_EX | LOCK_NB);  // shows a sweep that the file is in use
  if (bytes >= kMiB &&
      ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes)) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    const int error = errno;
    ::unlinkat(staging_folder_, name_.c_str(), 0);
    throw_file_error("find room for " + format_bytes(bytes), error);
  }
}

StagedFile::~StagedFile() {
  if (!file_ || moved_) return;
  struct stat status {};
  if (::fstat(file_.get(), &status) == 0) records_.forget(status);
  ::unlinkat(staging_folder_, name_.c_str(), 0);
}

void StagedFile::append(std::string_view data) {
  write_all(file_.get(), data);
  bytes_ += data.size();
  start_writeback();
}

void StagedFile::append_from(int source, ByteRange range) {
  while (range.bytes > 0) {
    auto offset = static_cast<off_t>(range.offset);
    const ssize_t copied = ::copy_file_range(source, &offset, file_.get(), nullptr,
                                             std::min(range.bytes, 8 * kWritebackBytes), 0);
    if (copied <= 0) break;  // the plain copy below succeeds, or reports the error
    range = {range.offset + copied, range.bytes - copied};
    bytes_ += copied;
    start_writeback();
  }
  read_in_pieces(source, range, [this](std::string_view piece) { append(piece); });
}

// Lets the disk work while the rest arrives, so that seal() has little to wait for.
void StagedFile::start_writeback() {
  const std::uint64_t end = bytes_ / kWritebackBytes * kWritebackBytes;
  if (end == written_back_bytes_) return;
  ::sync_file_range(file_.get(), static_cast<off_t>(written_back_bytes_),
                    static_cast<off_t>(end - written_back_bytes_), SYNC_FILE_RANGE_WRITE);
  written_back_bytes_ = end;
}

void StagedFile::seal(const Record& record) {
  record_file_ = records_.save(file_.get(), record);
  sync_to_disk(file_.get());
}

void StagedFile::set_permissions(const Permissions& permissions) {
  if (!apply_permissions(file_.get(), permissions) ||
      (record_file_ && !apply_permissions(record_file_.get(), permissions))) {
    throw_file_error("set the file's permissions");
  }
}

void StagedFile::sync() const {
  sync_to_disk(file_.get());
  if (record_file_) sync_to_disk(record_file_.get());
}

int StagedFile::move_to(int folder, const std::string& name, bool may_replace) {
  if (may_replace) {
    if (::renameat(staging_folder_, name_.c_str(), folder, name.c_str()) != 0) return errno;
  } else {
    // Unlike RENAME_NOREPLACE, this works on network file systems.
    if (::linkat(staging_folder_, name_.c_str(), folder, name.c_str(), 0) != 0) return errno;
    ::unlinkat(staging_folder_, name_.c_str(), 0);
  }
  moved_ = true;
  return 0;
}

void sweep_staging_folder(int staging_folder, const Records& records) {
  const std::string prefix = this_hosts_prefix();
  for_each_entry(staging_folder, [&](const std::string& name, EntryKind) {
    const Descriptor file(
        ::openat(staging_folder, name.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) return true;
    const struct stat status = status_of(file.get());
    // Not every shared file system shows one host the locks of another.
    const bool is_dead = name.starts_with(prefix) && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    if (is_dead || std::time(nullptr) - status.st_mtime > kAbandonedSeconds) {
      ::unlinkat(staging_folder, name.c_str(), 0);
      if (status.st_nlink == 1) records.forget(status);
    }
    return true;
  });
}

}  // namespace ringrun::detail::store
