#include "objectstore/storage/storage.hpp"

#include <fcntl.h>

#include <algorithm>
#include <system_error>

#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/files.hpp"
#include "transport/base/text.hpp"

namespace ringrun::detail::store {
namespace {

// The number is the layout's version.
constexpr const char* kOwnFolder = ".ringrun-store-1";

// A delete may remove an empty folder just as a write is about to use it.
constexpr int kPublishAttempts = 100;

std::string_view without_quotes(std::string_view etag) {
  etag = trim(etag);
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.size() >= 2 && etag.front() == '"' && etag.back() == '"') {
    etag = etag.substr(1, etag.size() - 2);
  }
  return etag;
}

// Whether the folder holds nothing but folders, at any depth. With `remove`, it is then removed.
bool is_hollow(int parent, const std::string& name, bool remove, std::size_t depth = 0) {
  const Descriptor folder = open_folder(parent, name);
  if (!folder || depth > kMostKeyBytes / 2) return false;
  bool hollow = true;
  for_each_entry(folder.get(), [&](const std::string& entry, EntryKind kind) {
    return hollow = kind == EntryKind::folder && is_hollow(folder.get(), entry, remove, depth + 1);
  });
  if (!hollow || !remove || ::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0) return hollow;
  if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOENT) throw_file_error("remove a folder");
  return errno == ENOENT;
}

bool remove_if_hollow(int parent, const std::string& name) {
  return is_hollow(parent, name, false) && is_hollow(parent, name, true);
}

// Returns the innermost folder that is left. The bucket always is.
int remove_empty_folders(const std::vector<Descriptor>& folders, const PathParts& path) {
  std::size_t depth = folders.size() - 1;
  while (depth > 0 &&
         ::unlinkat(folders[depth - 1].get(), path[depth].c_str(), AT_REMOVEDIR) == 0) {
    --depth;
  }
  return folders[depth].get();
}

[[noreturn]] void throw_folder_conflict(const ObjectName& name) {
  throw S3Error(kKeyConflict, "the key " + quote(name.key) +
                                  " is the name of a folder that holds other objects; a file " +
                                  "system cannot have both");
}

// `folders` stops short of the file. That is fine if the next one is merely missing.
void check_way_is_free(const std::vector<Descriptor>& folders, const PathParts& path,
                       const ObjectName& name) {
  const std::string& next = path[folders.size()];
  const auto status = status_at(folders.back().get(), next);
  if (!status || S_ISDIR(status->st_mode)) return;
  throw S3Error(kKeyConflict,
                "the key " + quote(name.key) + " needs " + quote(next) + " to be a folder, but " +
                    (S_ISLNK(status->st_mode) ? "it is a symbolic link, and those are not followed"
                                              : "it is a file; a file system cannot have both"));
}

}  // namespace

bool etag_matches(std::string_view list, std::string_view etag) {
  const std::vector<std::string_view> items = split(list, ',');
  return list == "*" || std::any_of(items.begin(), items.end(), [etag](std::string_view item) {
           return without_quotes(item) == without_quotes(etag);
         });
}

Storage::Storage(const std::string& path, bool read_only)
    : root_(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (!root_) {
    const std::string reason = std::system_category().message(errno);
    throw Error(Fault::invalid_argument, "cannot serve " + quote(path) + ": " + reason,
                "give a folder that exists; its subfolders are the buckets");
  }
  if (read_only) read_only_reason_ = "the server was started with --read-only";
  try {
    open_own_folders();
  } catch (const S3Error& error) {
    if (!read_only) read_only_reason_ = error.what();
  }
}

void Storage::open_own_folders() {
  const bool writes = read_only_reason_.empty();
  const auto own = [writes](int parent, const std::string& name) {
    Descriptor folder = writes ? make_folder(parent, name) : open_folder(parent, name);
    if (!folder) throw S3Error(kInternalError, quote(name) + " is not a folder");
    return folder;
  };
  const Descriptor top = own(root_.get(), kOwnFolder);
  records_ = Records(own(top.get(), "records"));
  uploads_ = own(top.get(), "uploads");
  if (!writes) return;
  staging_ = own(top.get(), "staging");
  sync_to_disk(top.get());
  sync_to_disk(root_.get());
  sweep_staging_folder(staging_.get(), records_);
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
  if (!remove_if_hollow(root_.get(), name)) {
    throw S3Error(kBucketNotEmpty, "the bucket " + quote(name) + " still holds files");
  }
  sync_to_disk(root_.get());
}

std::vector<Descriptor> Storage::open_folders(const PathParts& path, bool make) const {
  std::vector<Descriptor> folders;
  folders.push_back(open_bucket(path[0]));
  try {
    while (folders.size() + 1 < path.size()) {
      Descriptor next =
          (make ? make_folder : open_folder)(folders.back().get(), path[folders.size()]);
      if (!next) break;
      folders.push_back(std::move(next));
    }
  } catch (const S3Error&) {
    if (make) remove_empty_folders(folders, path);
    throw;
  }
  return folders;
}

std::optional<StoredObject> Storage::open_at(int folder, const std::string& file_name) const {
  Descriptor file = open_regular_file(folder, file_name);
  if (!file) return {};
  const struct stat status = status_of(file.get());
  Record record = records_.load(file.get(), status);
  return StoredObject{std::move(file), static_cast<std::uint64_t>(status.st_size), status.st_mtime,
                      std::move(record)};
}

StoredObject Storage::open(const ObjectName& name) const {
  const PathParts path = path_of(name);
  const std::vector<Descriptor> folders = open_folders(path, false);
  if (folders.size() + 1 == path.size()) {
    if (auto object = open_at(folders.back().get(), path.back())) return std::move(*object);
  }
  throw S3Error(kNoSuchKey, "the bucket " + quote(name.bucket) + " has no key " + quote(name.key));
}

void Storage::check_condition(const ObjectName& name, const WriteCondition& condition) const {
  if (condition.etags.empty() || etag_matches(condition.etags, open(name).etag())) return;
  throw S3Error(kPreconditionFailed, "the object " + quote(name.key) + " has another ETag");
}

void Storage::check_publishable(const ObjectName& name, const WriteCondition& condition) const {
  const PathParts path = path_of(name);
  const std::vector<Descriptor> folders = open_folders(path, false);
  check_condition(name, condition);
  if (folders.size() + 1 < path.size()) return check_way_is_free(folders, path, name);
  const auto status = status_at(folders.back().get(), path.back());
  if (status && S_ISDIR(status->st_mode)) {
    if (!is_hollow(folders.back().get(), path.back(), false)) throw_folder_conflict(name);
  } else if (status && condition.absent) {
    throw S3Error(kPreconditionFailed, "the object " + quote(name.key) + " exists");
  }
}

StagedFile Storage::stage(std::uint64_t bytes) const { return {staging_.get(), records_, bytes}; }

void Storage::publish(StagedFile& file, const ObjectName& name, const WriteCondition& condition) {
  const PathParts path = path_of(name);
  std::unique_lock lock(lock_for(name));
  for (int attempt = 0; attempt < kPublishAttempts; ++attempt) {
    check_publishable(name, condition);
    const std::vector<Descriptor> folders = open_folders(path, true);
    if (folders.size() + 1 < path.size()) continue;
    const int folder = folders.back().get();
    const auto old = status_at(folder, path.back());
    if (old && S_ISDIR(old->st_mode) && !remove_if_hollow(folder, path.back())) continue;

    const int error = file.move_to(folder, path.back(), !condition.absent);
    if (error == ENOENT || error == EEXIST || error == EISDIR) continue;
    if (error != 0) {
      remove_empty_folders(folders, path);
      if (error != EXDEV) throw_file_error("store " + quote(name.key), error);
      throw S3Error(kAccessDenied, "the folder of " + quote(name.key) + " is on another file " +
                                       "system than the served one; serve it by itself to write");
    }
    lock.unlock();
    // Every level: another request may have made a folder and not synced it yet.
    for (const Descriptor& level : folders) sync_to_disk(level.get());
    if (old && old->st_nlink == 1) records_.forget(*old);
    return;
  }
  throw S3Error(kSlowDown, "the folders of " + quote(name.key) + " keep changing; try again");
}

void Storage::remove(const ObjectName& name, const WriteCondition& condition) {
  const PathParts path = path_of(name);
  std::unique_lock lock(lock_for(name));
  check_condition(name, condition);
  const std::vector<Descriptor> folders = open_folders(path, false);
  if (folders.size() + 1 < path.size()) return;
  const auto old = status_at(folders.back().get(), path.back());
  if (!old || !S_ISREG(old->st_mode)) return;
  if (::unlinkat(folders.back().get(), path.back().c_str(), 0) != 0 && errno != ENOENT) {
    throw_file_error("delete the file");
  }
  lock.unlock();
  sync_to_disk(remove_empty_folders(folders, path));
  if (old->st_nlink == 1) records_.forget(*old);
}

std::mutex& Storage::lock_for(const ObjectName& name) {
  return key_locks_[std::hash<std::string>()(name.key) % key_locks_.size()];
}

}  // namespace ringrun::detail::store
