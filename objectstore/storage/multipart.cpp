#include "objectstore/storage/multipart.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "objectstore/protocol/digest.hpp"
#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

// Holds the upload's record. The upload exists for as long as this file does.
constexpr const char* kUploadFile = "upload";
constexpr std::time_t kReceiptSeconds = 24 * 3600;
constexpr std::chrono::hours kUploadLockTimeout{1};

bool is_upload_id(std::string_view id) {
  return id.size() == 48 && id.find_first_not_of("0123456789abcdefTZ") == std::string_view::npos;
}

StagedFile stage_record(const Storage& storage, const ObjectName& name, Record record) {
  record["bucket"] = name.bucket;
  record["key"] = name.key;
  StagedFile file = storage.stage(0);
  file.append(format_record(record));
  file.sync();
  return file;
}

}  // namespace

std::string MultipartUpload::create(const Storage& storage, const ObjectName& name, Record record) {
  StagedFile file = stage_record(storage, name, std::move(record));
  std::string id = format_date(std::time(nullptr), DateStyle::amz) + random_hex(16);
  const Descriptor folder = make_folder(storage.uploads_folder(), id);
  if (const int error = file.move_to(folder.get(), kUploadFile, true)) {
    ::unlinkat(storage.uploads_folder(), id.c_str(), AT_REMOVEDIR);
    throw_file_error("begin an upload", error);
  }
  sync_to_disk(folder.get());
  sync_to_disk(storage.uploads_folder());
  return id;
}

std::vector<UploadEntry> MultipartUpload::list(const Storage& storage, const std::string& bucket) {
  std::vector<UploadEntry> entries;
  if (storage.uploads_folder() < 0) return entries;
  for_each_entry(storage.uploads_folder(), [&](const std::string& id, EntryKind) {
    const Descriptor folder = open_folder(storage.uploads_folder(), id);
    const auto record = folder ? read_record_file(folder.get(), kUploadFile) : std::nullopt;
    if (record && field_or_empty(*record, "bucket") == bucket) {
      entries.push_back({std::string(field_or_empty(*record, "key")), id,
                         parse_amz_date(id.substr(0, 16)).value_or(0)});
    }
    return true;
  });
  std::sort(entries.begin(), entries.end(),
            [](auto& a, auto& b) { return std::tie(a.key, a.id) < std::tie(b.key, b.id); });
  return entries;
}

NameLocks::Lock MultipartUpload::lock(Storage& storage, std::string_view id) {
  return storage.locks().lock(fmt::format("upload {}", id), kUploadLockTimeout);
}

std::optional<Record> MultipartUpload::find_receipt(const Storage& storage, const ObjectName& name,
                                                    std::string_view id) {
  if (!is_upload_id(id)) return {};
  auto receipt = read_record_file(storage.completed_folder(), std::string(id));
  if (receipt && (*receipt)["bucket"] == name.bucket && (*receipt)["key"] == name.key) {
    return receipt;
  }
  return {};
}

void MultipartUpload::drop_old_receipts(const Storage& storage) {
  const int folder = storage.completed_folder();
  if (folder < 0) return;
  for_each_entry(folder, [folder](const std::string& id, EntryKind) {
    const auto status = status_at(folder, id);
    if (status && std::time(nullptr) - status->st_mtime > kReceiptSeconds) {
      ::unlinkat(folder, id.c_str(), 0);
    }
    return true;
  });
}

MultipartUpload::MultipartUpload(const Storage& storage, const ObjectName& name,
                                 std::string_view id)
    : storage_(storage), name_(name), id_(id) {
  if (!is_upload_id(id) || storage.uploads_folder() < 0) throw_missing();
  folder_ = open_folder(storage.uploads_folder(), id_);
  if (folder_) record_ = read_record_file(folder_.get(), kUploadFile).value_or(Record());
  if (record_["bucket"] != name.bucket || record_["key"] != name.key) throw_missing();
  record_.erase("bucket");
  record_.erase("key");
}

void MultipartUpload::add_part(StagedFile& sealed, int number) const {
  const std::string name = std::to_string(number);
  const auto old = status_at(folder_.get(), name);
  const int error = sealed.move_to(folder_.get(), name, true);
  if (error != 0 && error != ENOENT) throw_file_error("store the part", error);
  if (old) storage_.records().forget(*old);
  if (error != 0 || !status_at(folder_.get(), kUploadFile)) {
    remove();  // it ended while this part was on its way
    throw_missing();
  }
  sync_to_disk(folder_.get());
}

std::optional<StoredObject> MultipartUpload::open_part(int number) const {
  return storage_.open_at(folder_.get(), std::to_string(number));
}

std::vector<int> MultipartUpload::part_numbers() const {
  std::vector<int> numbers;
  for_each_entry(folder_.get(), [&numbers](const std::string& name, EntryKind) {
    if (const auto number = parse_unsigned(name)) numbers.push_back(static_cast<int>(*number));
    return true;
  });
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

void MultipartUpload::remove() const {
  if (::unlinkat(folder_.get(), kUploadFile, 0) != 0 && errno != ENOENT) {
    throw_file_error("end the upload");
  }
  for (const int number : part_numbers()) {
    const std::string name = std::to_string(number);
    if (const auto part = status_at(folder_.get(), name)) storage_.records().forget(*part);
    ::unlinkat(folder_.get(), name.c_str(), 0);
  }
  ::unlinkat(storage_.uploads_folder(), id_.c_str(), AT_REMOVEDIR);
}

void MultipartUpload::remove_with_receipt(Record receipt) const {
  StagedFile file = stage_record(storage_, name_, std::move(receipt));
  if (const int error = file.move_to(storage_.completed_folder(), id_, true)) {
    throw_file_error("end the upload", error);
  }
  sync_to_disk(storage_.completed_folder());
  remove();
}

void MultipartUpload::throw_missing() const {
  throw S3Error(kNoSuchUpload, "this key has no upload {}; it may have been completed or aborted",
                quote(id_));
}

}  // namespace ringrun::detail::store
