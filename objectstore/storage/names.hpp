// How buckets and keys become paths.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "objectstore/protocol/object_name.hpp"

namespace ringrun::detail::store {

inline constexpr std::size_t kMostKeyBytes = 1024;

// The file, inside a folder, that holds the object whose key is the folder's name and a slash.
inline constexpr std::string_view kFolderObjectName = ".ringrun-folder";

// Wider than S3's rule for new buckets, so that a folder such as "ImageNet_1k" can be served.
// A name never starts with a dot, which keeps the server's own folder out of reach.
bool is_bucket_name(std::string_view name);

// These throw S3Error.
void check_bucket_name(std::string_view name);
void check_new_bucket_name(std::string_view name);

// A path below the served folder: no part is empty, "." or "..", or holds a slash or a NUL.
using PathParts = std::vector<std::string>;
PathParts path_of(const ObjectName& name);
// A file that was made by hand may have any name, but a write takes only UTF-8.
PathParts path_for_writing(const ObjectName& name);

}  // namespace ringrun::detail::store
