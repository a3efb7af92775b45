#include "objectstore/storage/listing.hpp"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <climits>

#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::int64_t kNsPerSecond = 1'000'000'000;
constexpr std::size_t kLeastCachedNames = 1000;
constexpr std::size_t kMostCachedNames = 1'000'000;  // beside the newest folder's
constexpr std::int64_t kCachedNs = 60 * kNsPerSecond;
// A folder's times are coarse, so a change soon after another may leave them as they were.
constexpr std::int64_t kSettledNs = 2 * kNsPerSecond;

std::int64_t changed_ns(const struct stat& status) {
  return status.st_ctim.tv_sec * kNsPerSecond + status.st_ctim.tv_nsec;
}

// What an entry adds to its folder's key. Nothing if it is not an object or a folder of them.
std::optional<std::string> key_part_of(const std::string& name, EntryKind kind) {
  if (kind == EntryKind::other || !is_utf8(name)) return {};
  if (name != kFolderObjectName) return kind == EntryKind::folder ? name + '/' : name;
  if (kind == EntryKind::file) return "";
  return {};
}

// One folder that the server may not read, such as lost+found, does not spoil a listing.
Descriptor open_if_permitted(int parent, const std::string& name) {
  if (::faccessat(parent, name.c_str(), R_OK | X_OK, AT_EACCESS) != 0 && errno == EACCES) return {};
  return open_folder(parent, name);
}

bool holds_an_object(int folder, std::size_t key_bytes) {
  bool found = false;
  for_each_entry(folder, [&](const std::string& name, EntryKind kind) {
    const auto part = key_part_of(name, kind);
    if (!part || key_bytes + part->size() > kMostKeyBytes) return true;
    if (kind == EntryKind::file) {
      found = true;
    } else if (const Descriptor inner = open_if_permitted(folder, name)) {
      found = holds_an_object(inner.get(), key_bytes + part->size());
    }
    return !found;
  });
  return found;
}

class KeyWalk {
 public:
  KeyWalk(const Storage& storage, FolderCache& cache, const ListRequest& request)
      : storage_(storage), cache_(cache), request_(request) {
    page_.last = request.after;
  }

  ListPage run(int bucket) {
    if (request_.most_entries > 0) walk(bucket, "");
    return std::move(page_);
  }

 private:
  void walk(int folder, const std::string& folder_key) {
    const std::string_view wanted =
        std::string_view(request_.prefix)
            .substr(std::min(folder_key.size(), request_.prefix.size()));
    if (const std::size_t slash = wanted.find('/'); slash != std::string_view::npos) {
      // The prefix names the next folder, so this one need not be read.
      const std::string name(wanted.substr(0, slash));
      if (is_plain_name(name)) visit_folder(folder, name, folder_key + name + '/');
      return;
    }
    const auto names = cache_.names_in(folder, request_.began_ns);
    auto next = std::partition_point(names->begin(), names->end(), [&](const std::string& name) {
      return name < wanted || is_behind(folder_key + name);
    });
    for (; next != names->end() && next->starts_with(wanted) && !page_.truncated; ++next) {
      const std::string key = folder_key + *next;
      if (key.empty() || key.size() > kMostKeyBytes) continue;
      if (next->ends_with('/')) {
        visit_folder(folder, next->substr(0, next->size() - 1), key);
      } else {
        visit_file(folder, next->empty() ? std::string(kFolderObjectName) : *next, key);
      }
    }
  }

  static bool is_plain_name(const std::string& name) {
    return !name.empty() && name.size() <= NAME_MAX && name != "." && name != ".." &&
           name.find('\0') == std::string::npos && key_part_of(name, EntryKind::folder);
  }

  // Whether this key, and any that it is the folder of, came before the page.
  bool is_behind(const std::string& key) const {
    return key < request_.after && !(key.ends_with('/') && request_.after.starts_with(key));
  }

  // The common prefix that stands for this key, or nothing.
  std::optional<std::string> rolled_up(const std::string& key) const {
    if (request_.delimiter.empty()) return {};
    const std::size_t at = key.find(request_.delimiter, request_.prefix.size());
    if (at == std::string::npos) return {};
    return key.substr(0, at + request_.delimiter.size());
  }

  void visit_folder(int parent, const std::string& name, const std::string& key) {
    const auto common = rolled_up(key);
    if (common && *common <= page_.last) return;
    const Descriptor folder = open_if_permitted(parent, name);
    if (!folder) return;
    if (!common) return walk(folder.get(), key);
    if (holds_an_object(folder.get(), key.size()) && take_place(*common)) {
      page_.prefixes.push_back(*common);
    }
  }

  void visit_file(int folder, const std::string& name, const std::string& key) {
    const auto common = rolled_up(key);
    if (common.value_or(key) <= page_.last) return;
    const auto status = status_at(folder, name);
    if (!status || !S_ISREG(status->st_mode) || !take_place(common.value_or(key))) return;
    if (common) return page_.prefixes.push_back(*common);
    // A file that cannot be opened is listed all the same, with no record.
    const Descriptor file(
        ::openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    const struct stat latest = file ? status_of(file.get()) : *status;
    page_.objects.push_back({key, static_cast<std::uint64_t>(latest.st_size), latest.st_mtime,
                             storage_.records().load(file.get(), latest)["etag"]});
  }

  bool take_place(const std::string& entry) {
    page_.truncated = page_.objects.size() + page_.prefixes.size() == request_.most_entries;
    if (!page_.truncated) page_.last = entry;
    return !page_.truncated;
  }

  const Storage& storage_;
  FolderCache& cache_;
  const ListRequest& request_;
  ListPage page_;
};

}  // namespace

std::int64_t wall_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::shared_ptr<const FolderCache::Names> FolderCache::names_in(int folder, std::int64_t began_ns) {
  const std::int64_t now_ns = wall_clock_ns();
  const struct stat status = status_of(folder);
  const auto is_this_folder = [&status](const Snapshot& snapshot) {
    return snapshot.status.st_dev == status.st_dev && snapshot.status.st_ino == status.st_ino;
  };
  std::unique_lock lock(mutex_);
  const auto old = std::find_if(snapshots_.begin(), snapshots_.end(), is_this_folder);
  if (old != snapshots_.end()) {
    const bool unchanged = changed_ns(old->status) == changed_ns(status) &&
                           changed_ns(status) + kSettledNs < old->read_ns;
    if (unchanged || old->read_ns >= began_ns) return old->names;
  }
  lock.unlock();

  auto names = std::make_shared<Names>();
  for_each_entry(folder, [&names](const std::string& name, EntryKind kind) {
    if (auto part = key_part_of(name, kind)) names->push_back(std::move(*part));
    return true;
  });
  std::sort(names->begin(), names->end());
  if (names->size() < kLeastCachedNames) return names;

  lock.lock();
  std::erase_if(snapshots_, is_this_folder);
  std::size_t kept_names = 0;
  std::erase_if(snapshots_, [&kept_names](const Snapshot& snapshot) {
    return (kept_names += snapshot.names->size()) > kMostCachedNames;
  });
  snapshots_.push_front({status, now_ns, names});
  return names;
}

void FolderCache::drop_old() {
  const std::lock_guard lock(mutex_);
  const std::int64_t oldest_ns = wall_clock_ns() - kCachedNs;
  std::erase_if(snapshots_, [oldest_ns](const Snapshot& one) { return one.read_ns < oldest_ns; });
}

ListPage list_objects(const Storage& storage, FolderCache& cache, const std::string& bucket,
                      const ListRequest& request) {
  return KeyWalk(storage, cache, request).run(storage.open_bucket(bucket).get());
}

}  // namespace ringrun::detail::store
