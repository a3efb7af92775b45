#include "objectstore/server/routes.hpp"

#include <algorithm>

#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

enum class Level { service, bucket, object };

struct RouteRow {
  std::string_view method;
  Level level;
  std::string_view selector;    // the parameter that picks this row, if any
  std::string_view parameters;  // the others that it takes, between blanks
  Route route;
  WholeOperation* with_copy_source = nullptr;
};

constexpr std::string_view kResponseOverrides =
    "response-cache-control response-content-disposition response-content-encoding "
    "response-content-language response-content-type response-expires";

constexpr std::string_view kPresignParameters =
    "X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires X-Amz-SignedHeaders "
    "X-Amz-Signature X-Amz-Security-Token X-Amz-Content-Sha256 X-Amz-Checksum-Mode "
    "x-amz-checksum-mode";

// The first row that fits wins.
constexpr RouteRow kRoutes[] = {
    {"GET", Level::service, "", "prefix max-buckets bucket-region", {list_buckets}},

    {"GET",
     Level::bucket,
     "list-type",
     "prefix delimiter max-keys encoding-type start-after continuation-token fetch-owner",
     {list_objects_v2}},
    {"GET",
     Level::bucket,
     "uploads",
     "prefix max-uploads encoding-type key-marker upload-id-marker",
     {list_multipart_uploads}},
    {"GET", Level::bucket, "location", "", {get_bucket_location}},
    {"GET", Level::bucket, "versioning", "", {get_bucket_versioning}},
    {"GET", Level::bucket, "", "prefix delimiter max-keys encoding-type marker", {list_objects_v1}},
    {"HEAD", Level::bucket, "", "", {head_bucket}},
    {"PUT", Level::bucket, "", "", {create_bucket}},
    {"POST", Level::bucket, "delete", "", {delete_objects}},
    {"DELETE", Level::bucket, "", "", {delete_bucket}},

    {"GET", Level::object, "uploadId", "max-parts part-number-marker", {list_parts}},
    {"GET", Level::object, "tagging", "", {get_object_tagging}},
    {"GET", Level::object, "", kResponseOverrides, {get_object}},
    {"HEAD", Level::object, "", kResponseOverrides, {get_object}},
    {"PUT", Level::object, "uploadId", "partNumber", {nullptr, upload_part}, upload_part_copy},
    {"PUT", Level::object, "", "", {nullptr, put_object}, copy_object},
    {"POST", Level::object, "uploads", "", {create_multipart_upload}},
    {"POST", Level::object, "uploadId", "", {complete_multipart_upload}},
    {"DELETE", Level::object, "uploadId", "", {abort_multipart_upload}},
    {"DELETE", Level::object, "", "", {delete_object}},
};

// Each asks for a promise that this store cannot keep.
constexpr std::string_view kRefusedHeaderPrefixes[] = {
    "x-amz-server-side-encryption", "x-amz-copy-source-server-side-encryption",
    "x-amz-object-lock-",           "x-amz-write-offset-bytes",
    "x-amz-rename-source",          "x-rdma-info"};

[[noreturn]] void refuse_feature(const std::string& feature) {
  throw S3Error(kNotImplemented, "this store does not implement " + feature);
}

void check_features(const Call& call, const RouteRow& row) {
  const std::vector<std::string_view> known = split(row.parameters, ' ');
  const std::vector<std::string_view> signing = split(kPresignParameters, ' ');
  for (const auto& [name, value] : call.query) {
    const bool is_harmless = name == "x-id" || (name == "versionId" && value == "null") ||
                             std::count(signing.begin(), signing.end(), name) > 0;
    if (is_harmless || name == row.selector || std::count(known.begin(), known.end(), name) > 0) {
      continue;
    }
    refuse_feature(call.request.method + " with the parameter " + quote(name));
  }
  for (const auto& [name, value] : call.request.headers) {
    const bool is_unknown_checksum = name.starts_with("x-amz-checksum-") &&
                                     !find_checksum_kind(name) && !name.ends_with("-mode") &&
                                     !name.ends_with("-type") && !name.ends_with("-algorithm");
    const bool is_refused =
        std::any_of(std::begin(kRefusedHeaderPrefixes), std::end(kRefusedHeaderPrefixes),
                    [&header = name](std::string_view start) { return header.starts_with(start); });
    if (is_refused || is_unknown_checksum || (name == "x-amz-tagging" && !value.empty())) {
      refuse_feature("the header " + quote(name));
    }
  }
}

Response rdma_status(const Call& call) { return call.rdma.status(); }
Response connect_rdma(const Call& call) { return call.rdma.connect(call.request); }
Response disconnect_rdma(const Call& call) { return call.rdma.disconnect(call.request); }

}  // namespace

Route find_route(const Call& call) {
  const std::string& method = call.request.method;
  const std::string path = call.name.path();
  if (method == "GET" && path == kRdmaStatusPath) return {rdma_status};
  if (method == "POST" && path == kRdmaConnectPath) return {connect_rdma};
  if (method == "POST" && path == kRdmaDisconnectPath) return {disconnect_rdma};

  const Level level = !call.name.key.empty()      ? Level::object
                      : !call.name.bucket.empty() ? Level::bucket
                                                  : Level::service;
  for (const RouteRow& row : kRoutes) {
    if (row.method != method || row.level != level) continue;
    if (!row.selector.empty() && !call.query.contains(row.selector)) continue;
    check_features(call, row);
    if (method != "GET" && method != "HEAD") call.storage.check_writable();
    const bool copies = row.with_copy_source && call.request.headers.contains("x-amz-copy-source");
    return copies ? Route{row.with_copy_source} : row.route;
  }
  refuse_feature("this use of " + quote(method));
}

}  // namespace ringrun::detail::store
