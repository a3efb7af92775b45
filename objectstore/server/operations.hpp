// S3's operations. Each gets a request that is authenticated, and throws S3Error.
#pragma once

#include <memory>

#include "base/text.hpp"
#include "objectstore/server/exchange.hpp"
#include "objectstore/server/rdma_service.hpp"
#include "objectstore/storage/listing.hpp"
#include "objectstore/storage/storage.hpp"

namespace ringrun::detail::store {

inline constexpr std::size_t kMostPageEntries = 1000;
inline constexpr std::string_view kOwnerId = "ringrun";  // of every bucket and object

struct S3Call {
  Storage& storage;
  FolderCache& folders;
  RdmaService& rdma;
  bool md5_etags;

  Request request;
  Query query;
  ObjectName name;   // its key, or both parts, may be empty
  std::string body;  // for operations that take all of it at once

  std::string_view header(std::string_view field) const {
    return field_or_empty(request.headers, field);
  }
  std::string_view parameter(std::string_view field) const { return field_or_empty(query, field); }
  std::uint64_t count_parameter(std::string_view field, std::uint64_t if_absent) const;
};

using BufferedOperation = Response(const S3Call& call);
using StreamedOperation = std::unique_ptr<RequestHandler>(const S3Call& call);

// bucket_operations.cpp
BufferedOperation list_buckets, create_bucket, head_bucket, delete_bucket, get_bucket_location,
    get_bucket_versioning, delete_objects;

// list_operations.cpp
BufferedOperation list_objects_v1, list_objects_v2, list_multipart_uploads, list_parts;

// object_operations.cpp
BufferedOperation get_object, delete_object, copy_object, get_object_tagging;
StreamedOperation put_object;

// multipart_operations.cpp
BufferedOperation create_multipart_upload, upload_part_copy, complete_multipart_upload,
    abort_multipart_upload;
StreamedOperation upload_part;

}  // namespace ringrun::detail::store
