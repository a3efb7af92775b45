// The sizes of the parts that an object was uploaded in, which a read by partNumber needs.
#pragma once

#include <cstdint>
#include <vector>

#include "objectstore/storage/storage.hpp"

namespace ringrun::detail::store {

inline constexpr const char* kPartSizesField = "ringrun-part-sizes";

// Runs of equal sizes: "3x5242880.1x17".
std::string format_part_sizes(const std::vector<std::uint64_t>& sizes);
// An object that was written whole is one part. Throws S3Error if the sizes were not kept.
std::vector<std::uint64_t> part_sizes_of(const StoredObject& object);

}  // namespace ringrun::detail::store
