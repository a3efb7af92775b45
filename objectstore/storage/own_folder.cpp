#include "objectstore/storage/own_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/files.hpp"
#include "objectstore/storage/staged_file.hpp"

namespace ringrun::detail::store {
namespace {

// The number is the layout's version.
constexpr const char* kOwnFolder = ".ringrun-store-1";
constexpr const char* kRecordsFolder = "records";

Descriptor need_folder(int parent, const std::string& name, bool make, mode_t mode = ACCESSPERMS) {
  Descriptor folder = make ? make_folder(parent, name, mode) : open_folder(parent, name);
  if (!folder) throw S3Error(kInternalError, quote(name) + " is not a folder");
  return folder;
}

// If another user owns the folder `name`, this server uses `name`-UID.
Descriptor private_folder(int top, const std::string& name, bool writes) {
  if (::faccessat(top, name.c_str(), R_OK | X_OK, AT_EACCESS) == 0 || errno != EACCES) {
    Descriptor folder = need_folder(top, name, writes, S_IRWXU);
    if (!writes || ::fchmod(folder.get(), S_IRWXU) == 0 ||
        status_of(folder.get()).st_uid == ::geteuid()) {
      return folder;
    }
  }
  return need_folder(top, fmt::format("{}-{}", name, ::geteuid()), writes, S_IRWXU);
}

// A record's file name comes from its object's inode, size and time. If the folder cannot be
// listed, only users who can stat an object can find its record. Writers keep read access, for
// fsync.
void hide_names_from_readers(int folder) {
  mode_t mode = status_of(folder).st_mode & ALLPERMS;
  if ((mode & S_IWGRP) == 0) mode &= ~S_IRGRP;
  if ((mode & S_IWOTH) == 0) mode &= ~S_IROTH;
  ::fchmod(folder, mode);  // another user's server has done it, if this one may not
}

}  // namespace

void OwnFolder::open(int root, bool writes) {
  if (!writes && !open_folder(root, kOwnFolder)) return;
  top = need_folder(root, kOwnFolder, writes);
  records = Records(Descriptor(
      ::openat(top.get(), kRecordsFolder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)));
  uploads = private_folder(top.get(), "uploads", writes);
  if (!writes) return;
  Descriptor records_folder = need_folder(top.get(), kRecordsFolder, true);
  hide_names_from_readers(records_folder.get());
  records = Records(std::move(records_folder));
  staging = private_folder(top.get(), "staging", true);
  completed = private_folder(top.get(), "completed", true);
  locks.open(top.get());
  sync_to_disk(top.get());
  sync_to_disk(root);
  sweep_staging_folder(staging.get(), records);
}

}  // namespace ringrun::detail::store
