// Buckets and objects in a folder. Any thread may call. Failures throw S3Error.
#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "objectstore/storage/names.hpp"
#include "objectstore/storage/record.hpp"
#include "objectstore/storage/staged_file.hpp"

namespace ringrun::detail::store {

// An open object. It keeps its contents even if its key is replaced or deleted meanwhile.
struct StoredObject {
  Descriptor file;
  std::uint64_t bytes = 0;
  std::time_t modified = 0;
  Record record;

  std::string_view etag() const { return field_or_empty(record, "etag"); }
};

struct BucketEntry {
  std::string name;
  std::time_t modified = 0;
};

// What must hold of the present object for a write or a delete to go ahead.
struct WriteCondition {
  bool absent = false;
  std::string etags;  // as in If-Match; empty for no condition
};

// `list` is as in If-Match: "*", or ETags between commas, whose quotes may be missing.
bool etag_matches(std::string_view list, std::string_view etag);

class Storage {
 public:
  // Throws Error. A folder that cannot be written is served for reading.
  Storage(const std::string& path, bool read_only);

  // Empty if writes are possible.
  const std::string& read_only_reason() const { return read_only_reason_; }
  void check_writable() const;

  std::vector<BucketEntry> buckets() const;
  Descriptor open_bucket(const std::string& name) const;
  void create_bucket(const std::string& name);
  void delete_bucket(const std::string& name);

  StoredObject open(const ObjectName& name) const;
  std::optional<StoredObject> open_at(int folder, const std::string& file_name) const;

  // Refuses early what publish() would refuse after all the data had come.
  void check_publishable(const ObjectName& name, const WriteCondition& condition) const;
  StagedFile stage(std::uint64_t bytes) const;
  // Makes a sealed file the object, atomically and durably.
  void publish(StagedFile& file, const ObjectName& name, const WriteCondition& condition);
  // A missing object is no error. Folders that are left empty go too.
  void remove(const ObjectName& name, const WriteCondition& condition);

  const Records& records() const { return records_; }
  int uploads_folder() const { return uploads_.get(); }

 private:
  // The bucket and the folders below it on the way to the file, as far as they exist.
  std::vector<Descriptor> open_folders(const PathParts& path, bool make) const;
  void check_condition(const ObjectName& name, const WriteCondition& condition) const;
  void open_own_folders();
  std::mutex& lock_for(const ObjectName& name);

  Descriptor root_;
  Descriptor staging_;
  Descriptor uploads_;
  Records records_{Descriptor()};
  std::string read_only_reason_;
  std::array<std::mutex, 64> key_locks_;
};

}  // namespace ringrun::detail::store
