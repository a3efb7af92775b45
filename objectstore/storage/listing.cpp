#include "objectstore/storage/listing.hpp"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <set>

#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::int64_t kNsPerSecond = 1'000'000'000;
constexpr std::size_t kLeastCachedNames = 1000;
constexpr std::size_t kMostCachedNames = 1'000'000;  // beside the newest folder's
// Links between folders can make exponentially many paths through them.
constexpr std::size_t kMostEmptyRevisits = 2000;
constexpr std::int64_t kCachedNs = 60 * kNsPerSecond;
// A folder's times are coarse, so a change soon after another may leave them as they were.
constexpr std::int64_t kSettledNs = 2 * kNsPerSecond;

std::int64_t changed_ns(const struct stat& status) {
  return status.st_ctim.tv_sec * kNsPerSecond + status.st_ctim.tv_nsec;
}

// What an entry may add to its folder's key. A link is entered both as a file and as a folder,
// since its target can change while the folder does not.
std::vector<std::string> key_parts_of(const std::string& name, EntryKind kind) {
  if (kind == EntryKind::other) return {};
  if (name == kFolderObjectName && kind != EntryKind::folder) return {""};
  if (kind == EntryKind::link) return {name, name + '/'};
  return {kind == EntryKind::folder ? name + '/' : name};
}

// A folder that cannot be read is an error: a sync tool would treat its missing keys as deleted.
class KeyWalk {
 public:
  KeyWalk(const Storage& storage, FolderCache& cache, const std::string& bucket,
          const ListRequest& request)
      : storage_(storage), cache_(cache), bucket_(storage.view(bucket)), request_(request) {
    page_.last = request.after;
  }

  ListPage run() {
    try {
      ancestors_.push_back(status_of(bucket_.top().descriptor.get()));
      if (request_.most_entries > 0) walk(bucket_.top(), "");
    } catch (const S3Error& error) {
      const ObjectName place{bucket_.top().path[0], current_key_};
      throw S3Error(error.code(),
                    "cannot list {}: {}; correct that, or list a prefix that leaves it out",
                    quote(place.url()), error.what());
    }
    return std::move(page_);
  }

 private:
  void walk(const OpenFolder& folder, const std::string& folder_key) {
    const std::string_view wanted =
        std::string_view(request_.prefix)
            .substr(std::min(folder_key.size(), request_.prefix.size()));
    if (const std::size_t slash = wanted.find('/'); slash != std::string_view::npos) {
      // The prefix names the next folder, so this one need not be read.
      const std::string name(wanted.substr(0, slash));
      if (is_plain_name(name)) visit_folder(folder, name, folder_key + name + '/');
      return;
    }
    const auto names = cache_.names_in(folder.descriptor.get(), request_.began_ns);
    auto next = std::partition_point(names->begin(), names->end(), [&](const std::string& name) {
      return name < wanted || is_behind(folder_key + name);
    });
    for (; next != names->end() && next->starts_with(wanted) && !page_.truncated; ++next) {
      const std::string key = folder_key + *next;
      if (key.empty()) continue;
      if (next->ends_with('/')) {
        visit_folder(folder, next->substr(0, next->size() - 1), key);
      } else {
        visit_file(folder, next->empty() ? std::string(kFolderObjectName) : *next, key);
      }
    }
  }

  static bool is_plain_name(const std::string& name) {
    return !name.empty() && name.size() <= NAME_MAX && name != "." && name != ".." &&
           name.find('\0') == std::string::npos;
  }

  static void check_length(const std::string& key) {
    if (key.size() > kMostKeyBytes) throw S3Error(kKeyTooLong, "a key has at most 1024 bytes");
  }

  // Whether this key, and for a folder every key below it, sorts before the page.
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

  // Calls `visit` with the folder of that name, unless there is none or it closes a loop of links.
  template <typename Visit>
  void within(const OpenFolder& parent, const std::string& name, const std::string& key,
              Visit visit) {
    current_key_ = key;
    const auto folder = bucket_.enter(parent, name);
    if (!folder) return;
    const struct stat status = status_of(folder->descriptor.get());
    const bool is_linked =
        folder->path.size() != parent.path.size() + 1 || folder->path.back() != name ||
        !std::equal(parent.path.begin(), parent.path.end(), folder->path.begin());
    const bool is_revisit = is_linked && !linked_.emplace(status.st_dev, status.st_ino).second;
    if (is_revisit && ++empty_revisits_ > kMostEmptyRevisits) {
      throw S3Error(kInvalidRequest,
                    "over 2000 links in a row lead to folders that were seen, and to no object");
    }
    const auto is_this = [&status](const struct stat& above) {
      return is_same_file(above, status);
    };
    if (is_linked && std::any_of(ancestors_.begin(), ancestors_.end(), is_this)) return;
    check_length(key);
    ancestors_.push_back(status);
    visit(*folder);
    ancestors_.pop_back();
  }

  // True for an unreadable folder too, so that it is listed as a prefix and not hidden.
  bool holds_an_object(const OpenFolder& parent, const std::string& name, const std::string& key) {
    bool found = false;
    const std::size_t depth = ancestors_.size();
    try {
      within(parent, name, key, [&](const OpenFolder& folder) {
        for_each_entry(folder.descriptor.get(), [&](const std::string& entry, EntryKind kind) {
          const auto target =
              kind == EntryKind::link ? bucket_.follow(folder, entry) : std::nullopt;
          found = kind == EntryKind::file || (target && S_ISREG(target->status.st_mode)) ||
                  (kind != EntryKind::other && holds_an_object(folder, entry, key + entry + '/'));
          return !found;
        });
      });
    } catch (const S3Error& error) {
      if (!error.is(kAccessDenied) && !error.is(kKeyTooLong)) throw;
      ancestors_.resize(depth);
      return true;
    }
    return found;
  }

  void visit_folder(const OpenFolder& parent, const std::string& name, const std::string& key) {
    const auto common = rolled_up(key);
    if (!common) {
      within(parent, name, key, [&](const OpenFolder& folder) { walk(folder, key); });
    } else if (*common > page_.last && holds_an_object(parent, name, key) && add_entry(*common)) {
      page_.prefixes.push_back(*common);
    }
  }

  void visit_file(const OpenFolder& folder, const std::string& name, const std::string& key) {
    const auto common = rolled_up(key);
    if (common.value_or(key) <= page_.last) return;
    current_key_ = key;
    auto status = status_at(folder.descriptor.get(), name);
    std::optional<LinkTarget> target;
    if (status && S_ISLNK(status->st_mode)) {
      target = bucket_.follow(folder, name);
      status = target ? target->status : status_at(folder.descriptor.get(), name);
    }
    if (!status || !S_ISREG(status->st_mode) || !add_entry(common.value_or(key))) return;
    if (common) return page_.prefixes.push_back(*common);
    check_length(key);
    const Descriptor file(::openat((target ? target->folder : folder).descriptor.get(),
                                   (target ? target->name : name).c_str(),
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    // A file that the server may not read is listed all the same. Its GET fails.
    if (!file && errno != EACCES && errno != EPERM && !means_absent(errno)) {
      throw_file_error("open the file");
    }
    const struct stat latest = file ? status_of(file.get()) : *status;
    Record record = file ? storage_.records().load(file.get(), latest) : Records::bare(latest);
    page_.objects.push_back({key, static_cast<std::uint64_t>(latest.st_size), latest.st_mtime,
                             record["etag"], record[kStorageClassField]});
  }

  bool add_entry(const std::string& entry) {
    empty_revisits_ = 0;
    page_.truncated = page_.objects.size() + page_.prefixes.size() == request_.most_entries;
    if (!page_.truncated) page_.last = entry;
    return !page_.truncated;
  }

  const Storage& storage_;
  FolderCache& cache_;
  BucketView bucket_;
  const ListRequest& request_;
  ListPage page_;
  std::vector<struct stat> ancestors_;        // the folders from the bucket down to the present one
  std::set<std::pair<dev_t, ino_t>> linked_;  // the folders that links have led to
  std::size_t empty_revisits_ = 0;            // to one of those, since the latest entry
  std::string current_key_;                   // for an error
};

}  // namespace

std::int64_t wall_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::shared_ptr<const FolderCache::Names> FolderCache::names_in(int folder, std::int64_t began_ns) {
  const std::int64_t now_ns = wall_clock_ns();
  const struct stat status = status_of(folder);
  const auto is_this_folder = [&status](const Snapshot& snapshot) {
    return is_same_file(snapshot.status, status);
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
    for (std::string& part : key_parts_of(name, kind)) names->push_back(std::move(part));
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
  return KeyWalk(storage, cache, bucket, request).run();
}

}  // namespace ringrun::detail::store
