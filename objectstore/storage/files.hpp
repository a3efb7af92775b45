// File system calls that take one name at a time and never follow a symbolic link. That, with the
// rule for PathParts, is what keeps every request inside the served folder. BucketView turns a
// link into such calls. Failures throw S3Error.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "objectstore/protocol/http.hpp"

namespace ringrun::detail::store {

[[noreturn]] void throw_file_error(std::string_view action, int error_number = errno);
bool means_absent(int error_number);

// Empty if there is no folder, or no regular file, of that name.
Descriptor open_folder(int parent, const std::string& name);
Descriptor open_regular_file(int folder, const std::string& name);
// Makes the folder if it is missing. Empty if something else has the name, or the parent is gone.
Descriptor make_folder(int parent, const std::string& name, mode_t mode = ACCESSPERMS);

struct stat status_of(int file);
std::optional<struct stat> status_at(int folder, const std::string& name);
bool is_same_file(const struct stat& one, const struct stat& other);
void sync_to_disk(int file);

enum class EntryKind { file, folder, link, other };
// In no order, until `visit` returns false.
void for_each_entry(int folder, const std::function<bool(const std::string&, EntryKind)>& visit);

void write_all(int file, std::string_view data);
void read_exactly(int file, std::uint64_t offset, std::span<char> buffer);
void read_in_pieces(int file, ByteRange range, const std::function<void(std::string_view)>& take);

}  // namespace ringrun::detail::store
