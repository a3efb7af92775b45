// Keys in S3's order, which is that of their bytes, a page at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "objectstore/storage/storage.hpp"

namespace ringrun::detail::store {

struct ListRequest {
  std::string prefix;
  std::string delimiter;
  std::string after;  // only keys and prefixes above this
  std::size_t most_entries = 0;
  std::int64_t began_ns = 0;  // when the first page was asked for; see FolderCache
};

struct ListedObject {
  std::string key;
  std::uint64_t bytes = 0;
  std::time_t modified = 0;
  std::string etag;
  std::string storage_class;  // empty for STANDARD
};

struct ListPage {
  std::vector<ListedObject> objects;
  std::vector<std::string> prefixes;
  std::string last;  // the `after` of the next page
  bool truncated = false;
};

std::int64_t wall_clock_ns();

// A folder must be read whole to be sorted. Doing that for every page would make a listing
// quadratic, so the names of large folders are kept for a while.
class FolderCache {
 public:
  // Sorted as parts of keys: a folder's name ends in a slash, and its own object has no name.
  using Names = std::vector<std::string>;

  // Names that were read since `began_ns` will do even if the folder has changed: they include
  // every key that has been there for the whole of the listing.
  std::shared_ptr<const Names> names_in(int folder, std::int64_t began_ns);
  void drop_old();

 private:
  struct Snapshot {
    struct stat status;
    std::int64_t read_ns;
    std::shared_ptr<const Names> names;
  };

  std::mutex mutex_;
  std::deque<Snapshot> snapshots_;
};

ListPage list_objects(const Storage& storage, FolderCache& cache, const std::string& bucket,
                      const ListRequest& request);

}  // namespace ringrun::detail::store
