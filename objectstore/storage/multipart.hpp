// Multipart uploads. Each is a folder of parts on disk, so it outlives the server.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "objectstore/storage/storage.hpp"

namespace ringrun::detail::store {

struct UploadEntry {
  std::string key;
  std::string id;
  std::time_t began = 0;
};

class MultipartUpload {
 public:
  // Returns the new upload's id. `record` is what the object will have.
  static std::string create(const Storage& storage, const ObjectName& name, Record record);
  // Sorted by key, then by id, which is by age.
  static std::vector<UploadEntry> list(const Storage& storage, const std::string& bucket);

  // Whoever completes or aborts an upload holds this. It may take as long as copying the object.
  static NameLocks::Lock lock(Storage& storage, std::string_view id);

  // A receipt is what a completed upload leaves for a day, so that the request can be repeated.
  static std::optional<Record> find_receipt(const Storage& storage, const ObjectName& name,
                                            std::string_view id);
  static void drop_old_receipts(const Storage& storage);

  // Throws NoSuchUpload, also for the id of another key's upload.
  MultipartUpload(const Storage& storage, const ObjectName& name, std::string_view id);

  const Record& record() const { return record_; }
  void add_part(StagedFile& sealed, int number) const;
  std::optional<StoredObject> open_part(int number) const;
  std::vector<int> part_numbers() const;
  void remove() const;
  void remove_with_receipt(Record receipt) const;

 private:
  [[noreturn]] void throw_missing() const;

  const Storage& storage_;
  ObjectName name_;
  std::string id_;
  Descriptor folder_;
  Record record_;
};

}  // namespace ringrun::detail::store
