#include "objectstore/server/routes.hpp"

#include <fmt/format.h>

#include "base/names.hpp"
#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

enum class Resource { service, bucket, object };

struct RouteRow {
  std::string_view method;
  Resource level;
  std::string_view selector;    // the parameter that picks this row, if any
  std::string_view parameters;  // the others that it takes, between blanks
  S3Route route;
  std::string_view conditions = {};  // the conditional headers that it evaluates
  BufferedOperation* with_copy_source = nullptr;
};

constexpr std::string_view kReadParameters =
    "partNumber response-cache-control response-content-disposition response-content-encoding "
    "response-content-language response-content-type response-expires";

constexpr std::string_view kObjectConditions = "if-match if-none-match if-unmodified-since";
constexpr std::string_view kDeleteConditions =
    "if-match if-none-match if-unmodified-since x-amz-if-match-last-modified-time "
    "x-amz-if-match-size";

constexpr std::string_view kPresignParameters =
    "X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires X-Amz-SignedHeaders "
    "X-Amz-Signature X-Amz-Security-Token X-Amz-Content-Sha256 X-Amz-Checksum-Mode "
    "x-amz-checksum-mode";

// The first row that fits wins.
constexpr RouteRow kRoutes[] = {
    {"GET", Resource::service, "", "prefix max-buckets continuation-token bucket-region",
     list_buckets},

    {"GET", Resource::bucket, "list-type",
     "prefix delimiter max-keys encoding-type start-after continuation-token fetch-owner",
     list_objects_v2},
    {"GET", Resource::bucket, "uploads",
     "prefix max-uploads encoding-type key-marker upload-id-marker", list_multipart_uploads},
    {"GET", Resource::bucket, "location", "", get_bucket_location},
    {"GET", Resource::bucket, "versioning", "", get_bucket_versioning},
    {"GET", Resource::bucket, "", "prefix delimiter max-keys encoding-type marker",
     list_objects_v1},
    {"HEAD", Resource::bucket, "", "", head_bucket},
    {"PUT", Resource::bucket, "", "", create_bucket},
    {"POST", Resource::bucket, "delete", "", delete_objects},
    {"DELETE", Resource::bucket, "", "", delete_bucket},

    {"GET", Resource::object, "uploadId", "max-parts part-number-marker", list_parts},
    {"GET", Resource::object, "tagging", "", get_object_tagging},
    {"GET", Resource::object, "", kReadParameters, get_object, kObjectConditions},
    {"HEAD", Resource::object, "", kReadParameters, get_object, kObjectConditions},
    {"PUT", Resource::object, "uploadId", "partNumber", upload_part, "", upload_part_copy},
    {"PUT", Resource::object, "", "", put_object, kObjectConditions, copy_object},
    {"POST", Resource::object, "uploads", "", create_multipart_upload},
    {"POST", Resource::object, "uploadId", "", complete_multipart_upload, kObjectConditions},
    {"DELETE", Resource::object, "uploadId", "", abort_multipart_upload},
    {"DELETE", Resource::object, "", "", delete_object, kDeleteConditions},
};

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

// `conditions` names the conditional headers that the operation evaluates.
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

void check_parameters(const S3Call& call, const RouteRow& row) {
  for (const auto& [name, value] : call.query) {
    const bool is_harmless = name == "x-id" || (name == "versionId" && value == "null") ||
                             is_among(name, kPresignParameters);
    if (is_harmless || is_among(name, row.selector) || is_among(name, row.parameters)) continue;
    refuse_feature(fmt::format("{} with the parameter {}", call.request.method, quote(name)));
  }
}

Response rdma_status(const S3Call& call) { return call.rdma.status(); }
Response connect_rdma(const S3Call& call) { return call.rdma.connect(call.request); }
Response disconnect_rdma(const S3Call& call) { return call.rdma.disconnect(call.request); }

}  // namespace

S3Route find_route(const S3Call& call) {
  const std::string& method = call.request.method;
  const std::string path = call.name.path();
  if (method == "GET" && path == kRdmaStatusPath) return rdma_status;
  if (method == "POST" && path == kRdmaConnectPath) return connect_rdma;
  if (method == "POST" && path == kRdmaDisconnectPath) return disconnect_rdma;

  const Resource level = !call.name.key.empty()      ? Resource::object
                         : !call.name.bucket.empty() ? Resource::bucket
                                                     : Resource::service;
  for (const RouteRow& row : kRoutes) {
    if (row.method != method || row.level != level) continue;
    if (!row.selector.empty() && !call.query.contains(row.selector)) continue;
    check_parameters(call, row);
    check_headers(call, row.conditions);
    if (method != "GET" && method != "HEAD") call.storage.check_writable();
    const bool copies = row.with_copy_source && call.request.headers.contains("x-amz-copy-source");
    return copies ? S3Route(row.with_copy_source, false) : row.route;
  }
  refuse_feature("this use of " + quote(method));
}

}  // namespace ringrun::detail::store
