#include "objectstore/server/header_rules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

// Any other x-amz- header is refused, so that a new feature of S3 is never silently ignored.
constexpr std::string_view kServedHeaders =
    "x-amz-checksum-algorithm x-amz-checksum-mode x-amz-checksum-type x-amz-content-sha256 "
    "x-amz-copy-source x-amz-copy-source-if-match x-amz-copy-source-if-modified-since "
    "x-amz-copy-source-if-none-match x-amz-copy-source-if-unmodified-since "
    "x-amz-copy-source-range x-amz-date x-amz-decoded-content-length x-amz-metadata-directive "
    "x-amz-mp-object-size x-amz-sdk-checksum-algorithm x-amz-storage-class x-amz-trailer";

// These have no effect in a store with one owner and no tags, object locks or billing.
constexpr std::string_view kHarmlessHeaders =
    "x-amz-api-version x-amz-bypass-governance-retention x-amz-object-ownership "
    "x-amz-optional-object-attributes x-amz-request-payer x-amz-security-token "
    "x-amz-tagging-directive x-amz-te x-amz-user-agent";

constexpr std::string_view kOwnerOnlyAcls = "private bucket-owner-read bucket-owner-full-control";

bool is_condition(std::string_view name) {
  return name.starts_with("x-amz-if-") ||
         is_among(name, "if-match if-none-match if-modified-since if-unmodified-since if-range");
}

void check_amz_header(const std::string& name, const std::string& value) {
  if (name == "x-amz-expected-bucket-owner" || name == "x-amz-source-expected-bucket-owner") {
    if (value == kOwnerId) return;
    throw S3Error(kAccessDenied, "the bucket's owner is {}, not {}", quote(kOwnerId), quote(value));
  }
  if (name == "x-amz-acl" || name.starts_with("x-amz-grant-")) {
    if (value.empty() || (name == "x-amz-acl" && is_among(value, kOwnerOnlyAcls))) return;
    throw S3Error(kAclNotSupported,
                  "this store cannot grant access to others; leave "
                  "out {}, and share objects by presigned URLs",
                  name);
  }
  const bool is_served = is_among(name, kServedHeaders) || find_checksum_kind(name) != nullptr ||
                         name.starts_with("x-amz-meta-") || name.starts_with("x-amz-rdma-") ||
                         name == kPathStyleHeader;
  const bool asks_nothing =
      is_among(name, kHarmlessHeaders) || (name == "x-amz-tagging" && value.empty()) ||
      (name == "x-amz-bucket-object-lock-enabled" && lower_case(value) == "false");
  if (!is_served && !asks_nothing) refuse_feature("the header " + quote(name));
}

}  // namespace

void refuse_feature(const std::string& feature) {
  throw S3Error(kNotImplemented, "this store does not implement " + feature);
}

bool is_among(std::string_view word, std::string_view words) {
  const std::vector<std::string_view> all = split(words, ' ');
  return !word.empty() && std::find(all.begin(), all.end(), word) != all.end();
}

void check_headers(const S3Call& call, std::string_view conditions) {
  const std::string& method = call.request.method;
  const bool reads = method == "GET" || method == "HEAD";
  for (const auto& [name, value] : call.request.headers) {
    if (is_condition(name)) {
      // A read may ignore a cache's conditions, since the full response is always correct.
      const bool is_from_cache =
          reads && is_among(name, "if-none-match if-modified-since if-range");
      if (is_from_cache || is_among(name, conditions)) continue;
      refuse_feature(fmt::format("the header {} on this request", quote(name)));
    } else if (name.starts_with("x-amz-")) {
      check_amz_header(name, value);
    } else if (name == "x-rdma-info" || (!reads && is_among(name, "range content-range"))) {
      refuse_feature(fmt::format("the header {} on a {}", quote(name), method));
    }
  }
}

}  // namespace ringrun::detail::store
