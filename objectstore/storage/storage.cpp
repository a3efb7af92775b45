#include "objectstore/storage/storage.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

// A key is locked only for a check and a rename.
constexpr std::chrono::seconds kKeyLockTimeout{30};

// A delete may remove an empty folder just as a write is about to use it.
constexpr int kPublishAttempts = 100;

// Whether the folder holds nothing but folders, at any depth. With `remove`, it is then removed.
bool is_empty_tree(int parent, const std::string& name, bool remove, std::size_t depth = 0) {
  const Descriptor folder = open_folder(parent, name);
  if (!folder || depth > kMostKeyBytes / 2) return false;
  bool empty = true;
  for_each_entry(folder.get(), [&](const std::string& entry, EntryKind kind) {
    return empty =
               kind == EntryKind::folder && is_empty_tree(folder.get(), entry, remove, depth + 1);
  });
  if (!empty || !remove || ::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0) return empty;
  if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOENT) throw_file_error("remove a folder");
  return errno == ENOENT;
}

bool remove_if_empty_tree(int parent, const std::string& name) {
  return is_empty_tree(parent, name, false) && is_empty_tree(parent, name, true);
}

[[noreturn]] void throw_folder_conflict(const ObjectName& name) {
  throw S3Error(kKeyConflict,
                "the key {} is the name of a folder that holds other "
                "objects; a file system cannot have both",
                quote(name.key));
}

// `folders` ends before the file's own folder. Throws unless the next one is simply missing.
void check_no_file_in_path(const std::vector<Descriptor>& folders, const PathParts& path,
                           const ObjectName& name) {
  const std::string& next = path[folders.size()];
  const auto status = status_at(folders.back().get(), next);
  if (!status || S_ISDIR(status->st_mode)) return;
  throw S3Error(kKeyConflict, "the key {} needs {} to be a folder, but {}", quote(name.key),
                quote(next),
                S_ISLNK(status->st_mode) ? "it is a symbolic link; change the key that it leads to"
                                         : "it is a file; a file system cannot have both");
}

[[noreturn]] void throw_no_such_key(const ObjectName& name) {
  throw S3Error(kNoSuchKey, "the bucket {} has no key {}", quote(name.bucket), quote(name.key));
}

// Only the lock keeps another server from writing between the check and the change.
void check_lock_suffices(const NameLocks::Lock& lock, const WriteCondition& condition) {
  if (lock.binds_other_servers() || !condition.examines_object()) return;
  throw S3Error(kNotImplemented,
                "a condition on a change needs file locks, and the served file "
                "system has none; mount it with locks");
}

Permissions permissions_of(int file) {
  if (auto permissions = read_permissions(file)) return std::move(*permissions);
  throw_file_error("read a file's permissions");
}

std::optional<Permissions> permissions_at(int folder, const std::string& name) {
  const auto status = status_at(folder, name);
  if (!status || !S_ISREG(status->st_mode)) return {};
  constexpr int kFlags = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  Descriptor file(::openat(folder, name.c_str(), O_RDONLY | kFlags));
  if (!file && errno == EACCES) file.reset(::openat(folder, name.c_str(), O_WRONLY | kFlags));
  if (!file && means_absent(errno)) return {};
  if (!file) throw_file_error("read a file's permissions");
  return permissions_of(file.get());
}

// A rename would replace a file that the server may not write. cp would not.
void check_may_overwrite(int folder, const std::string& file_name, const ObjectName& name) {
  if (::faccessat(folder, file_name.c_str(), W_OK, AT_EACCESS) == 0 || errno == ENOENT) return;
  const int error = errno;
  throw_file_error("write to " + quote(name.key), error);
}

}  // namespace

Storage::Storage(const std::string& path, bool read_only)
    : root_(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (!root_) {
    const std::string reason = std::system_category().message(errno);
    throw Error(Fault::invalid_argument, fmt::format("cannot serve {}: {}", quote(path), reason),
                "give a folder that exists; its subfolders are the buckets");
  }
  if (read_only) read_only_reason_ = "the server was started with --read-only";
  try {
    own_.open(root_.get(), !read_only);
  } catch (const S3Error& error) {
    if (!read_only) read_only_reason_ = error.what();
  }
}

void Storage::check_writable() const {
  if (read_only_reason_.empty()) return;
  throw S3Error(kAccessDenied, "this store is read-only: " + read_only_reason_);
}

std::vector<BucketEntry> Storage::buckets() const {
  std::vector<BucketEntry> entries;
  for_each_entry(root_.get(), [&](const std::string& name, EntryKind kind) {
    if (kind != EntryKind::folder || !is_bucket_name(name)) return true;
    if (const auto status = status_at(root_.get(), name)) {
      entries.push_back({name, status->st_mtime});
    }
    return true;
  });
  std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.name < b.name; });
  return entries;
}

bool Storage::has_bucket(const std::string& name) const {
  const auto status = is_bucket_name(name) ? status_at(root_.get(), name) : std::nullopt;
  return status && S_ISDIR(status->st_mode);
}

Descriptor Storage::open_bucket(const std::string& name) const {
  check_bucket_name(name);
  Descriptor folder = open_folder(root_.get(), name);
  if (!folder) throw S3Error(kNoSuchBucket, "there is no bucket " + quote(name));
  return folder;
}

// As in S3's first region, creating a bucket that exists succeeds.
void Storage::create_bucket(const std::string& name) {
  if (is_bucket_name(name) && open_folder(root_.get(), name)) return;
  check_new_bucket_name(name);
  if (!make_folder(root_.get(), name)) {
    throw S3Error(kBucketAlreadyExists, "a file or a symbolic link has the name " + quote(name));
  }
  sync_to_disk(root_.get());
}

void Storage::delete_bucket(const std::string& name) {
  open_bucket(name);
  if (!remove_if_empty_tree(root_.get(), name)) {
    throw S3Error(kBucketNotEmpty, "the bucket {} still holds files", quote(name));
  }
  sync_to_disk(root_.get());
}

std::vector<Descriptor> Storage::open_folders(const PathParts& path, bool make) const {
  std::vector<Descriptor> folders;
  folders.push_back(open_bucket(path[0]));
  try {
    while (folders.size() + 1 < path.size()) {
      const std::string& part = path[folders.size()];
      Descriptor next =
          make ? make_folder(folders.back().get(), part) : open_folder(folders.back().get(), part);
      if (!next) break;
      folders.push_back(std::move(next));
    }
  } catch (const S3Error&) {
    if (make) remove_empty_folders(folders, path);
    throw;
  }
  return folders;
}

int Storage::remove_empty_folders(const std::vector<Descriptor>& folders,
                                  const PathParts& path) const {
  std::size_t depth = folders.size() - 1;
  for (; depth > 0; --depth) {
    const int parent = folders[depth - 1].get();
    const auto outer = read_permissions(parent);
    const auto inner = read_permissions(folders[depth].get());
    const bool is_as_new = outer && inner == new_folder_permissions(*outer, umask_);
    if (!is_as_new || ::unlinkat(parent, path[depth].c_str(), AT_REMOVEDIR) != 0) break;
  }
  return folders[depth].get();
}

std::optional<StoredObject> Storage::open_at(int folder, const std::string& file_name) const {
  Descriptor file = open_regular_file(folder, file_name);
  if (!file) return {};
  const struct stat status = status_of(file.get());
  Record record = records().load(file.get(), status);
  return StoredObject{std::move(file), static_cast<std::uint64_t>(status.st_size), status.st_mtime,
                      status.st_mode & ACCESSPERMS, std::move(record)};
}

std::optional<StoredObject> Storage::find(const PathParts& path) const {
  const BucketView bucket = view(path[0]);
  const auto folder = bucket.folder_of(path);
  if (!folder) return {};
  if (auto object = open_at(folder->descriptor.get(), path.back())) return object;
  if (const auto target = bucket.follow(*folder, path.back())) {
    return open_at(target->folder.descriptor.get(), target->name);
  }
  return open_at(folder->descriptor.get(), path.back());  // a write may have replaced the link
}

StoredObject Storage::open(const ObjectName& name) const {
  if (auto object = find(path_of(name))) return std::move(*object);
  throw_no_such_key(name);
}

std::optional<LinkTarget> Storage::target_of_link(const PathParts& path) const {
  const BucketView bucket = view(path[0]);
  const auto folder = bucket.folder_of(path);
  return folder ? bucket.follow(*folder, path.back()) : std::nullopt;
}

void Storage::check_condition(const ObjectName& name, const WriteCondition& condition) const {
  if (!condition.absent && !condition.examines_object()) return;
  if (const auto object = find(path_of(name))) return condition.check(*object, name.key);
  if (condition.etags) throw_no_such_key(name);
}

void Storage::check_publishable(const ObjectName& name, const WriteCondition& condition) const {
  const PathParts path = path_for_writing(name);
  const std::vector<Descriptor> folders = open_folders(path, false);
  check_condition(name, condition);
  if (folders.size() + 1 < path.size()) return check_no_file_in_path(folders, path, name);
  const int folder = folders.back().get();
  const auto status = status_at(folder, path.back());
  if (!status) return;
  if (S_ISDIR(status->st_mode)) {
    if (!is_empty_tree(folder, path.back(), false)) throw_folder_conflict(name);
  } else if (condition.absent) {
    throw S3Error(kPreconditionFailed, "the object {} exists", quote(name.key));
  } else if (S_ISREG(status->st_mode)) {
    check_may_overwrite(folder, path.back(), name);
  } else if (!S_ISLNK(status->st_mode)) {
    throw S3Error(kKeyConflict, "a pipe, a socket or a device has the name " + quote(name.key));
  } else if (const auto target = target_of_link(path); target && S_ISDIR(target->status.st_mode)) {
    throw_folder_conflict(name);
  }
}

StagedFile Storage::stage(std::uint64_t bytes) const {
  return {own_.staging.get(), records(), bytes};
}

Permissions Storage::permissions_for(int folder, const PathParts& path, mode_t new_mode) const {
  if (auto replaced = permissions_at(folder, path.back())) return std::move(*replaced);
  const auto link = status_at(folder, path.back());
  if (!link || !S_ISLNK(link->st_mode)) {
    return new_file_permissions(permissions_of(folder), new_mode, umask_);
  }
  // The file that takes a link's place is no more open than the link's target was. A target that is
  // not served is not examined, so it is taken to be private.
  const auto target = target_of_link(path);
  auto permissions =
      target ? permissions_at(target->folder.descriptor.get(), target->name) : std::nullopt;
  if (!permissions) return new_file_permissions(permissions_of(folder), new_mode & S_IRWXU, umask_);
  PathParts target_path = target->folder.path;
  target_path.push_back(target->name);
  for (const Descriptor& level : open_folders(target_path, false)) {
    const mode_t mode = status_of(level.get()).st_mode;
    if ((mode & S_IXOTH) != 0) continue;
    permissions->mode &= ~S_IRWXO;
    if ((mode & S_IXGRP) == 0 || status_of(level.get()).st_gid != permissions->group) {
      permissions->mode &= ~S_IRWXG;
    }
  }
  return std::move(*permissions);
}

void Storage::publish(StagedFile& file, const ObjectName& name, const WriteCondition& condition,
                      mode_t new_mode) {
  const PathParts path = path_for_writing(name);
  NameLocks::Lock lock = locks().lock(name.path(), kKeyLockTimeout);
  check_lock_suffices(lock, condition);
  for (int attempt = 0; attempt < kPublishAttempts; ++attempt) {
    check_publishable(name, condition);
    const std::vector<Descriptor> folders = open_folders(path, true);
    if (folders.size() + 1 < path.size()) continue;
    const int folder = folders.back().get();
    const auto old = status_at(folder, path.back());
    if (old && S_ISDIR(old->st_mode) && !remove_if_empty_tree(folder, path.back())) continue;

    file.set_permissions(permissions_for(folder, path, new_mode));
    const int error = file.move_to(folder, path.back(), !condition.absent);
    if (error == ENOENT || error == EEXIST || error == EISDIR) continue;
    if (error != 0) {
      remove_empty_folders(folders, path);
      if (error != EXDEV) throw_file_error("store " + quote(name.key), error);
      throw S3Error(kAccessDenied,
                    "the folder of {} is on another file system than "
                    "the served one; serve it by itself to write",
                    quote(name.key));
    }
    lock.unlock();
    file.sync();  // for its permissions
    // Every level: another request may have made a folder and not synced it yet.
    for (const Descriptor& level : folders) sync_to_disk(level.get());
    if (old && old->st_nlink == 1) records().forget(*old);
    return;
  }
  throw S3Error(kSlowDown, "the folders of {} keep changing; try again", quote(name.key));
}

void Storage::remove(const ObjectName& name, const WriteCondition& condition) {
  const PathParts path = path_of(name);
  NameLocks::Lock lock = locks().lock(name.path(), kKeyLockTimeout);
  check_lock_suffices(lock, condition);
  check_condition(name, condition);
  const std::vector<Descriptor> folders = open_folders(path, false);
  if (folders.size() + 1 < path.size()) {
    if (find(path)) check_no_file_in_path(folders, path, name);  // it lies behind a link
    return;
  }
  const int folder = folders.back().get();
  const auto old = status_at(folder, path.back());
  if (!old) return;
  if (S_ISLNK(old->st_mode)) {
    // A dangling link goes too: its target may have been the previous key of the same delete.
    const auto target = target_of_link(path);
    const bool dangles = ::faccessat(folder, path.back().c_str(), F_OK, 0) != 0 && errno == ENOENT;
    if (!dangles && !(target && S_ISREG(target->status.st_mode))) return;
  } else if (!S_ISREG(old->st_mode)) {
    return;
  }
  if (::unlinkat(folder, path.back().c_str(), 0) != 0 && errno != ENOENT) {
    throw_file_error("delete the file");
  }
  lock.unlock();
  sync_to_disk(remove_empty_folders(folders, path));
  if (old->st_nlink == 1) records().forget(*old);
}

}  // namespace ringrun::detail::store
