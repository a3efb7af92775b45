#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "objectstore/storage/permissions.hpp"
#include "objectstore/storage/record.hpp"

namespace ringrun::detail::store {

// A file that is being written in the staging folder. Unless it is moved into place, it is removed.
class StagedFile {
 public:
  // Reserves `bytes`, so that a full disk is known before the data is sent.
  StagedFile(int staging_folder, const Records& records, std::uint64_t bytes);
  StagedFile(StagedFile&&) noexcept = default;
  StagedFile& operator=(StagedFile&&) = delete;
  ~StagedFile();

  void append(std::string_view data);
  // Inside the kernel, sharing the blocks where the file system can.
  void append_from(int source, ByteRange range);
  std::uint64_t bytes() const { return bytes_; }

  // Ends the writing: attaches the record and waits for the disk.
  void seal(const Record& record);
  // Until this is called, the file and its record are for the server's user alone.
  void set_permissions(const Permissions& permissions);
  void sync() const;
  // Atomically. Returns 0 or an errno value, after which it may be tried again.
  int move_to(int folder, const std::string& name, bool may_replace);
  int descriptor() const { return file_.get(); }

 private:
  void start_writeback();

  int staging_folder_;
  const Records& records_;
  std::string name_;
  Descriptor file_;
  Descriptor record_file_;  // if the record is not an attribute
  std::uint64_t bytes_ = 0;
  std::uint64_t written_back_bytes_ = 0;
  bool moved_ = false;
};

// Removes what servers that were killed have left, and nothing that a live one is writing.
void sweep_staging_folder(int staging_folder, const Records& records);

}  // namespace ringrun::detail::store
