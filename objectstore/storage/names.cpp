#include "objectstore/storage/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "objectstore/protocol/s3_error.hpp"

namespace ringrun::detail::store {
namespace {

bool is_lower_or_digit(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }

}  // namespace

bool is_bucket_name(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name[0] != '.' &&
         std::all_of(name.begin(), name.end(), [](char c) {
           return is_lower_or_digit(c) || (c >= 'A' && c <= 'Z') || c == '.' || c == '-' ||
                  c == '_';
         });
}

void check_bucket_name(std::string_view name) {
  if (is_bucket_name(name)) return;
  throw S3Error(kInvalidBucketName,
                "{} is not a bucket name; use letters, digits, "
                "'-', '_' and '.', and do not start with '.'",
                quote(name));
}

void check_new_bucket_name(std::string_view name) {
  const auto allowed = [](char c) { return is_lower_or_digit(c) || c == '.' || c == '-'; };
  if (!name.empty() && name.size() <= 63 && std::all_of(name.begin(), name.end(), allowed) &&
      is_lower_or_digit(name.front()) && is_lower_or_digit(name.back()) &&
      name.find("..") == std::string_view::npos) {
    return;
  }
  throw S3Error(kInvalidBucketName,
                "{} is not a name for a new bucket; use up to 63 lower-case letters "
                "and digits, with '-' and '.' between them",
                quote(name));
}

PathParts path_of(const ObjectName& name) {
  check_bucket_name(name.bucket);
  const auto refuse = [&name](ErrorCode code, const std::string& reason) {
    throw S3Error(code, "the key {} cannot be a file's path: {}", quote(name.key), reason);
  };
  if (name.key.empty()) refuse(kInvalidArgument, "it is empty");
  if (name.key.size() > kMostKeyBytes) refuse(kKeyTooLong, "it is longer than 1024 bytes");
  if (name.key.find('\0') != std::string::npos) refuse(kInvalidArgument, "it holds a NUL");

  PathParts path{name.bucket};
  std::vector<std::string_view> parts = split(name.key, '/');
  const bool names_folder = parts.back().empty();
  if (names_folder) parts.pop_back();
  for (const std::string_view part : parts) {
    if (part.empty()) refuse(kInvalidArgument, "it starts with a slash or has two in a row");
    if (part == "." || part == ".." || part == kFolderObjectName) {
      refuse(kInvalidArgument, fmt::format("the name {} is reserved", quote(part)));
    }
    if (part.size() > NAME_MAX) refuse(kKeyTooLong, "it has over 255 bytes between slashes");
    path.emplace_back(part);
  }
  if (names_folder) path.emplace_back(kFolderObjectName);
  return path;
}

PathParts path_for_writing(const ObjectName& name) {
  if (is_utf8(name.key)) return path_of(name);
  throw S3Error(kInvalidArgument, "the key {} is not UTF-8", quote(name.key));
}

}  // namespace ringrun::detail::store
