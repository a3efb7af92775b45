// Computes the MD5 and the checksum of some content, and compares them with those that the client
// gave.
#pragma once

#include <optional>

#include "objectstore/protocol/digest.hpp"
#include "objectstore/storage/record.hpp"

namespace ringrun::detail::store {

inline constexpr const char* kChecksumTypeHeader = "x-amz-checksum-type";

// The kind of the checksum among `fields`, or null.
const ChecksumKind* checksum_kind_in(const Headers& fields);
// The kind that this header names, or null without it. Throws for one that S3 does not have.
const ChecksumKind* checksum_kind_named_by(const Headers& headers, std::string_view header);

class ContentCheck {
 public:
  // `default_kind` is computed if the headers name none.
  ContentCheck(const Headers& headers, bool wants_md5, const ChecksumKind* default_kind = nullptr);
  void update(std::string_view data);
  // Throws BadDigest. Returns the ETag, and the checksum if there is one.
  Record finish(const Headers& trailers);

 private:
  std::optional<Digest> md5_;
  std::optional<std::string> given_md5_;
  const ChecksumKind* kind_ = nullptr;
  std::optional<Digest> checksum_;
  std::optional<std::string> given_checksum_;
  bool awaits_trailer_ = false;
};

}  // namespace ringrun::detail::store
