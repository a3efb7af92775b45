// Buckets and objects in a folder. Any thread may call. Failures throw S3Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "objectstore/storage/bucket_view.hpp"
#include "objectstore/storage/condition.hpp"
#include "objectstore/storage/names.hpp"
#include "objectstore/storage/own_folder.hpp"
#include "objectstore/storage/record.hpp"
#include "objectstore/storage/staged_file.hpp"

namespace ringrun::detail::store {

// An open object. It keeps its contents even if its key is replaced or deleted meanwhile.
struct StoredObject {
  Descriptor file;
  std::uint64_t bytes = 0;
  std::time_t modified = 0;
  mode_t mode = 0;
  Record record;

  std::string_view etag() const { return field_or_empty(record, "etag"); }
};

struct BucketEntry {
  std::string name;
  std::time_t modified = 0;
};

class Storage {
 public:
  // Throws Error. A folder that cannot be written is served for reading.
  Storage(const std::string& path, bool read_only);

  // Empty if writes are possible.
  const std::string& read_only_reason() const { return read_only_reason_; }
  void check_writable() const;

  std::vector<BucketEntry> buckets() const;
  bool has_bucket(const std::string& name) const;
  Descriptor open_bucket(const std::string& name) const;
  BucketView view(const std::string& bucket) const { return {open_bucket(bucket), bucket}; }
  void create_bucket(const std::string& name);
  void delete_bucket(const std::string& name);

  StoredObject open(const ObjectName& name) const;
  std::optional<StoredObject> open_at(int folder, const std::string& file_name) const;

  // Refuses early what publish() would refuse after all the data had come.
  void check_publishable(const ObjectName& name, const WriteCondition& condition) const;
  StagedFile stage(std::uint64_t bytes) const;
  // Makes a sealed file the object, atomically and durably. It gets the permissions of the file
  // that it replaces, or else those of a file that is created there with `new_mode`.
  void publish(StagedFile& file, const ObjectName& name, const WriteCondition& condition,
               mode_t new_mode = kNewFileMode);
  // A missing object is no error. Folders that are left empty go too, unless a later write would
  // make them again with other permissions.
  void remove(const ObjectName& name, const WriteCondition& condition);

  const Records& records() const { return own_.records; }
  int uploads_folder() const { return own_.uploads.get(); }
  int completed_folder() const { return own_.completed.get(); }
  NameLocks& locks() { return own_.locks; }

 private:
  std::optional<StoredObject> find(const PathParts& path) const;
  // The bucket and the folders below it on the way to the file, as far as they exist. It follows no
  // link: a change through one would also change the object of another key.
  std::vector<Descriptor> open_folders(const PathParts& path, bool make) const;
  // Returns the innermost folder that is left. The bucket always is.
  int remove_empty_folders(const std::vector<Descriptor>& folders, const PathParts& path) const;
  void check_condition(const ObjectName& name, const WriteCondition& condition) const;
  std::optional<LinkTarget> target_of_link(const PathParts& path) const;
  Permissions permissions_for(int folder, const PathParts& path, mode_t new_mode) const;

  Descriptor root_;
  mode_t umask_ = read_umask();
  OwnFolder own_;
  std::string read_only_reason_;
};

}  // namespace ringrun::detail::store
