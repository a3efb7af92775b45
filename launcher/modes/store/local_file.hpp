// The local end of `store get` and `store put`. The path "-" is standard output or input.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "objectstore/storage/permissions.hpp"

namespace ringrun::detail::store {

class SourceFile {
 public:
  explicit SourceFile(const std::string& path);
  std::uint64_t expected_bytes() const { return expected_bytes_; }  // 0 for a stream
  // Fills the buffer unless the file ends first.
  std::size_t read(std::span<char> buffer);

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t expected_bytes_ = 0;
};

// A regular file is replaced only by commit(), so a failed download leaves the old one whole.
// The new one has the old one's permissions.
class DestinationFile {
 public:
  explicit DestinationFile(const std::string& path);
  // The last part of `path` in `folder`, where it must be a regular file or nothing, and no link.
  DestinationFile(Descriptor folder, const std::string& path);
  DestinationFile(const DestinationFile&) = delete;
  DestinationFile& operator=(const DestinationFile&) = delete;
  ~DestinationFile();

  void write(std::string_view data);
  void commit();

 private:
  void find_target(bool exists);
  void open_temporary(bool replaces);

  std::string path_;
  Descriptor folder_;
  std::string temporary_name_;  // empty for a device or a pipe
  std::optional<Permissions> old_permissions_;
  Descriptor file_;
};

bool is_local_folder(const std::string& path);
std::string last_part(const std::string& path);

}  // namespace ringrun::detail::store
