#pragma once

#include <cstdint>
#include <string>

#include "base/text.hpp"

namespace ringrun::detail::store {

struct ObjectName {
  std::string bucket;
  std::string key;

  std::string path() const { return '/' + bucket + '/' + key; }  // not yet percent-encoded
  std::string url() const { return "s3:/" + path(); }
};

// S3's limits on uploads.
inline constexpr std::uint64_t kMostPutBytes = 5 * kGiB;    // in one request
inline constexpr std::uint64_t kLeastPartBytes = 5 * kMiB;  // but for the last part
inline constexpr std::uint64_t kMostParts = 10'000;

}  // namespace ringrun::detail::store
