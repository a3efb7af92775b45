#include "objectstore/storage/record.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/xattr.h>

#include <array>

#include "base/text.hpp"
#include "objectstore/protocol/digest.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::string_view kRecordFirstLine = "ringrun-store 1";
constexpr const char* kRecordAttribute = "user.ringrun.store";
constexpr std::size_t kMostRecordBytes = 256 * kKiB;  // the sizes of 10,000 parts fit
// On ext4 a file's attributes share 4 KiB, and an ACL may need some of that.
constexpr std::size_t kMostAttributeBytes = 3 * kKiB;

// Changes whenever the file is written.
std::string stamp_of(const struct stat& status) {
  return fmt::format("{}-{}-{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string record_file_name(const struct stat& status) {
  return fmt::format("{}-{}", status.st_ino, stamp_of(status));
}

}  // namespace

std::string format_record(const Record& record) {
  std::string text = std::string(kRecordFirstLine) + '\n';
  for (const auto& [name, value] : record) {
    text += encode_path(name) + ' ' + encode_path(value) + '\n';
  }
  return text;
}

std::optional<Record> parse_record(std::string_view text) {
  if (!text.ends_with('\n')) return {};
  const std::vector<std::string_view> lines = split(text.substr(0, text.size() - 1), '\n');
  if (lines[0] != kRecordFirstLine) return {};
  Record record;
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const std::vector<std::string_view> words = split(line, ' ');
    const auto name = percent_decode(words.front());
    const auto value = percent_decode(words.back());
    if (words.size() != 2 || !name || !value) return {};
    record[*name] = *value;
  }
  return record;
}

std::optional<Record> read_record_file(int folder, const std::string& name) {
  const Descriptor file = open_regular_file(folder, name);
  if (!file) return {};
  std::string text(std::min<std::size_t>(status_of(file.get()).st_size, kMostRecordBytes), '\0');
  read_exactly(file.get(), 0, text);
  return parse_record(text);
}

Record Records::load(int file, const struct stat& status) const {
  std::array<char, 4 * kKiB> text;
  const ssize_t bytes = ::fgetxattr(file, kRecordAttribute, text.data(), text.size());
  if (bytes < 0 && errno != ENODATA && errno != ENOTSUP && errno != ERANGE && errno != EACCES) {
    throw_file_error("read an object's metadata");
  }
  std::optional<Record> record;
  if (bytes > 0) {
    record = parse_record({text.data(), static_cast<std::size_t>(bytes)});
  } else if (folder_) {
    record = read_record_file(folder_.get(), record_file_name(status));
  }
  if (!record || field_or_empty(*record, "stamp") != stamp_of(status) ||
      !record->contains("etag")) {
    return bare(status);
  }
  record->erase("stamp");
  return std::move(*record);
}

Record Records::bare(const struct stat& status) {
  return {{"etag", opaque_etag(record_file_name(status))}};
}

Descriptor Records::save(int file, Record record) const {
  // The kernel's own stamp comes from a clock that ticks every few milliseconds, and an edit within
  // the same tick would go unnoticed.
  std::array<timespec, 2> times{{{0, UTIME_OMIT}, {}}};
  ::clock_gettime(CLOCK_REALTIME, &times[1]);
  ::futimens(file, times.data());
  const struct stat status = status_of(file);
  record["stamp"] = stamp_of(status);
  const std::string text = format_record(record);
  if (text.size() <= kMostAttributeBytes &&
      ::fsetxattr(file, kRecordAttribute, text.data(), text.size(), 0) == 0) {
    return {};
  }
  Descriptor beside(::openat(folder_.get(), record_file_name(status).c_str(),
                             O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!beside) throw_file_error("store the object's metadata");
  write_all(beside.get(), text);
  sync_to_disk(beside.get());
  sync_to_disk(folder_.get());
  return beside;
}

void Records::forget(const struct stat& status) const noexcept {
  if (folder_) ::unlinkat(folder_.get(), record_file_name(status).c_str(), 0);
}

std::string opaque_etag(std::string_view identity) {
  return '"' + hex(digest_of(HashAlgorithm::sha256, identity)).substr(0, 32) + "-1\"";
}

}  // namespace ringrun::detail::store
