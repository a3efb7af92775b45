#include <fmt/format.h>

#include <numeric>

#include "objectstore/server/object_headers.hpp"
#include "objectstore/server/part_sizes.hpp"
#include "objectstore/server/upload.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

bool is_checksum_field(std::string_view name) { return name.starts_with("x-amz-checksum-"); }

std::optional<ByteRange> wanted_range(const S3Call& call, const StoredObject& object) {
  const std::string_view version = call.header("if-range");
  if (!version.empty() && version != object.etag() && parse_http_date(version) != object.modified) {
    return {};
  }
  return parse_range(call.header("range"), object.bytes);
}

// Adds the count of parts to `headers`.
ByteRange wanted_part(const S3Call& call, const StoredObject& object, Headers& headers) {
  if (call.request.headers.contains("range")) {
    throw S3Error(kInvalidRequest, "give Range or partNumber, not both");
  }
  const int index = checked_part_number(call.parameter("partNumber")) - 1;
  const std::vector<std::uint64_t> sizes = part_sizes_of(object);
  if (index >= std::ssize(sizes)) {
    throw S3Error(kInvalidPartNumber, "the object's last part is {}", sizes.size());
  }
  if (object.record.contains(kPartSizesField)) {
    headers["x-amz-mp-parts-count"] = std::to_string(sizes.size());
  }
  return {std::reduce(sizes.begin(), sizes.begin() + index), sizes[index]};
}

// A presigned URL has the request in its query, not in a header.
bool asks_for_checksum(const S3Call& call) {
  return call.header("x-amz-checksum-mode") == "ENABLED" ||
         call.parameter("x-amz-checksum-mode") == "ENABLED" ||
         call.parameter("X-Amz-Checksum-Mode") == "ENABLED";
}

// Clients verify the body against the checksum, so it is sent only with the whole object.
Headers describe(const S3Call& call, const StoredObject& object, bool sends_whole) {
  Headers headers = object.record;
  const bool has_checksum = sends_whole && asks_for_checksum(call);
  std::erase_if(headers, [has_checksum](const auto& field) {
    return field.first.starts_with(kOwnFieldPrefix) ||
           (!has_checksum && is_checksum_field(field.first));
  });
  headers.try_emplace("content-type", "binary/octet-stream");
  headers["last-modified"] = format_date(object.modified, DateStyle::http);
  headers["accept-ranges"] = "bytes";
  for (const std::string_view name : kStoredHeaders) {
    const auto wanted = find_field(call.query, "response-" + std::string(name));
    if (!wanted) continue;
    if (!is_header_value(*wanted)) {
      throw S3Error(kInvalidArgument, quote(*wanted) + " cannot be the value of a header");
    }
    headers[std::string(name)] = *wanted;
  }
  return headers;
}

// If the token cannot be served, the data stays in the body.
void move_body_by_rdma(const S3Call& call, std::string_view token, Response& response) {
  std::string refusal;
  auto transfer = call.rdma.begin_transfer(token, refusal);
  if (!transfer) {
    response.headers[kRdmaReplyHeader] = kRdmaDeclined;
    return;
  }
  const ByteRange range = response.range;
  if (range.bytes > transfer->window_bytes()) {
    throw S3Error(kInvalidArgument,
                  "the RDMA window is smaller than the {} bytes that were asked for", range.bytes);
  }
  const Descriptor file = std::move(response.file);
  transfer->deliver(range.bytes, [&](std::uint64_t offset, std::span<char> tile) {
    read_exactly(file.get(), range.offset + offset, tile);
  });
  report_rdma_transfer(response, range.bytes);
}

}  // namespace

// HEAD too.
Response get_object(const S3Call& call) {
  StoredObject object = call.storage.open(call.name);
  const bool is_wanted = passes_conditions(object, call);
  ByteRange range{0, object.bytes};
  int status = is_wanted ? 200 : 304;
  Headers headers;
  if (is_wanted) {
    const std::optional<ByteRange> part = call.query.contains("partNumber")
                                              ? wanted_part(call, object, headers)
                                              : wanted_range(call, object);
    range = part.value_or(range);
    if (part && range.bytes > 0) status = 206;  // Content-Range cannot spell an empty part
  }
  headers.merge(describe(call, object, is_wanted && range.bytes == object.bytes));
  Response response{.status = status,
                    .headers = std::move(headers),
                    .file = std::move(object.file),
                    .range = range};
  if (status == 206) {
    response.headers["content-range"] =
        fmt::format("bytes {}-{}/{}", range.offset, range.offset + range.bytes - 1, object.bytes);
  }
  const auto token = find_field(call.request.headers, kRdmaTokenHeader);
  if (token && is_wanted && call.request.method == "GET") move_body_by_rdma(call, *token, response);
  return response;
}

std::unique_ptr<RequestHandler> put_object(const S3Call& call) {
  const WriteCondition condition = write_condition_of(call);
  call.storage.check_publishable(call.name, condition);
  return begin_upload(call, metadata_of(call), nullptr, [&call, condition](StagedFile& file) {
    call.storage.publish(file, call.name, condition);
  });
}

Response delete_object(const S3Call& call) {
  call.storage.remove(call.name, write_condition_of(call));
  return {.status = 204};
}

Response copy_object(const S3Call& call) {
  if (call.request.headers.contains("x-amz-copy-source-range")) {
    throw S3Error(kInvalidArgument, "only UploadPartCopy takes x-amz-copy-source-range");
  }
  const auto source = std::make_shared<StoredObject>(open_copy_source(call));
  const std::string_view directive = call.header("x-amz-metadata-directive");
  Record record = source->record;
  if (directive == "REPLACE") {
    std::erase_if(record, [](const auto& field) {
      return field.first != "etag" && field.first != kPartSizesField &&
             !is_checksum_field(field.first);
    });
    record.merge(metadata_of(call));
  } else if (!directive.empty() && directive != "COPY") {
    throw S3Error(kInvalidArgument, "x-amz-metadata-directive must be COPY or REPLACE");
  }
  record.erase(kStorageClassField);
  if (auto name = storage_class_of(call)) record[kStorageClassField] = std::move(*name);
  const ChecksumKind* kind =
      checksum_kind_named_by(call.request.headers, "x-amz-checksum-algorithm");
  const WriteCondition condition = write_condition_of(call);
  call.storage.check_publishable(call.name, condition);

  return respond_after_copying(
      source->bytes, [=, &storage = call.storage, name = call.name]() mutable {
        StagedFile file = storage.stage(source->bytes);
        file.append_from(source->file.get(), {0, source->bytes});
        if (kind != nullptr) {
          ContentCheck check({}, false, kind);
          read_in_pieces(file.descriptor(), {0, file.bytes()},
                         [&](auto piece) { check.update(piece); });
          std::erase_if(record, [](const auto& field) { return is_checksum_field(field.first); });
          record.merge(check.finish({}));
        }
        file.seal(record);
        storage.publish(file, name, condition, source->mode);
        return copy_result_xml("CopyObjectResult", status_of(file.descriptor()).st_mtime, record);
      });
}

// `aws s3 cp` asks before it copies in parts. No object has tags, since they cannot be set.
Response get_object_tagging(const S3Call& call) {
  call.storage.open(call.name);
  return xml_response(XmlWriter("Tagging").open("TagSet"));
}

}  // namespace ringrun::detail::store
