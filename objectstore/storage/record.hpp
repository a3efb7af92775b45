// An object's S3 metadata, such as its ETag. docs/store.md gives the format.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "objectstore/protocol/http.hpp"

namespace ringrun::detail::store {

// Named as the headers that return them: "etag", "content-type", "x-amz-meta-owner".
using Record = Headers;
inline constexpr const char* kStorageClassField = "x-amz-storage-class";
// Fields that start so are the server's own, and no header returns them.
inline constexpr std::string_view kOwnFieldPrefix = "ringrun-";

std::string format_record(const Record& record);
// Nothing for damage or another version.
std::optional<Record> parse_record(std::string_view text);
std::optional<Record> read_record_file(int folder, const std::string& name);

// A record is an extended attribute, which a rename carries along. Where a file system has none, it
// is a file in `folder`, named after the object's inode, size and time. Either way it is complete
// before the object appears, and the record of the object that is being replaced stays intact.
class Records {
 public:
  explicit Records(Descriptor folder) : folder_(std::move(folder)) {}

  Record load(int file, const struct stat& status) const;
  // The record of a file that was made or changed by hand. It has only an ETag.
  static Record bare(const struct stat& status);
  // Durable once `file` is synced. The file must not change afterwards. Returns the record's own
  // file, if it needs one; that is closed to other users.
  Descriptor save(int file, Record record) const;
  // Call when a file's last name is gone.
  void forget(const struct stat& status) const noexcept;

 private:
  Descriptor folder_;
};

// An ETag for data whose MD5 is not known. Its multipart form tells clients that it is no MD5.
std::string opaque_etag(std::string_view identity);

}  // namespace ringrun::detail::store
