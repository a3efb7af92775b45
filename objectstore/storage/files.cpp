#include "objectstore/storage/files.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <memory>
#include <system_error>

#include "base/whole_write.hpp"
#include "objectstore/protocol/s3_error.hpp"

namespace ringrun::detail::store {
namespace {

Descriptor open_entry(int folder, const std::string& name, int flags) {
  Descriptor entry(::openat(folder, name.c_str(), flags | O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (const int error = errno; !entry && !means_absent(error)) {
    throw_file_error("open " + quote(name), error);
  }
  return entry;
}

EntryKind kind_of(int folder, const dirent& entry) {
  unsigned type = entry.d_type;
  if (type == DT_UNKNOWN) {
    if (const auto status = status_at(folder, entry.d_name)) type = IFTODT(status->st_mode);
  }
  if (type == DT_LNK) return EntryKind::link;
  return type == DT_REG ? EntryKind::file : type == DT_DIR ? EntryKind::folder : EntryKind::other;
}

ErrorCode code_of(int error_number) {
  switch (error_number) {
    case ENOSPC:
    case EDQUOT: return kInsufficientStorage;
    case EFBIG: return kEntityTooLarge;
    case EACCES:
    case EPERM:
    case EROFS: return kAccessDenied;
    case ENAMETOOLONG: return kKeyTooLong;
    case EILSEQ: return kInvalidArgument;
    case EMFILE:
    case ENFILE: return kSlowDown;
    default: return kInternalError;
  }
}

}  // namespace

void throw_file_error(std::string_view action, int error_number) {
  throw S3Error(code_of(error_number), "the server cannot {}: {}", action,
                std::system_category().message(error_number));
}

bool means_absent(int error_number) {
  return error_number == ENOENT || error_number == ENOTDIR || error_number == ELOOP;
}

Descriptor open_folder(int parent, const std::string& name) {
  return open_entry(parent, name, O_DIRECTORY);
}

Descriptor open_regular_file(int folder, const std::string& name) {
  // Merely opening a device or a pipe can block or have effects, so look first. O_NONBLOCK and the
  // second look cover a swap in between.
  const auto status = status_at(folder, name);
  if (!status || !S_ISREG(status->st_mode)) return {};
  Descriptor file = open_entry(folder, name, O_NONBLOCK | O_NOCTTY);
  if (!file || !S_ISREG(status_of(file.get()).st_mode)) return {};
  ::fcntl(file.get(), F_SETFL, 0);
  return file;
}

Descriptor make_folder(int parent, const std::string& name, mode_t mode) {
  if (Descriptor folder = open_folder(parent, name)) return folder;
  if (::mkdirat(parent, name.c_str(), mode) != 0 && errno != EEXIST && errno != ENOENT) {
    throw_file_error("make a folder");
  }
  return open_folder(parent, name);
}

struct stat status_of(int file) {
  struct stat status {};
  if (::fstat(file, &status) != 0) throw_file_error("examine a file");
  return status;
}

std::optional<struct stat> status_at(int folder, const std::string& name) {
  struct stat status {};
  if (::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  if (const int error = errno; !means_absent(error)) {
    throw_file_error("examine " + quote(name), error);
  }
  return {};
}

bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

void sync_to_disk(int file) {
  // EINVAL: this file system has nothing to do for a folder.
  if (::fsync(file) != 0 && errno != EINVAL) throw_file_error("write to the disk");
}

void for_each_entry(int folder, const std::function<bool(const std::string&, EntryKind)>& visit) {
  Descriptor own_position = open_folder(folder, ".");
  if (!own_position) return;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(own_position.get()), ::closedir);
  if (!stream) throw_file_error("read a folder");
  own_position.release();
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr && errno != 0) throw_file_error("read a folder");
    if (entry == nullptr) return;
    const std::string name = entry->d_name;
    if (name != "." && name != ".." && !visit(name, kind_of(folder, *entry))) return;
  }
}

void write_all(int file, std::string_view data) {
  if (!write_whole(file, data)) throw_file_error("write a file");
}

void read_exactly(int file, std::uint64_t offset, std::span<char> buffer) {
  while (!buffer.empty()) {
    const ssize_t got = ::pread(file, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw_file_error("read a file");
    if (got == 0) throw S3Error(kOperationAborted, "the file was cut short while it was read");
    buffer = buffer.subspan(got);
    offset += got;
  }
}

void read_in_pieces(int file, ByteRange range, const std::function<void(std::string_view)>& take) {
  std::string piece;
  for (std::uint64_t done = 0; done < range.bytes; done += piece.size()) {
    piece.resize(std::min<std::uint64_t>(256 * kKiB, range.bytes - done));
    read_exactly(file, range.offset + done, piece);
    take(piece);
  }
}

}  // namespace ringrun::detail::store
