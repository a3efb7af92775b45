#include "objectstore/server/object_headers.hpp"
#include "objectstore/server/upload.hpp"
#include "objectstore/storage/files.hpp"

namespace ringrun::detail::store {
namespace {

bool is_checksum_field(std::string_view name) { return name.starts_with("x-amz-checksum-"); }

std::optional<ByteRange> wanted_range(const Call& call, const StoredObject& object) {
  const std::string_view version = call.header("if-range");
  if (!version.empty() && version != object.etag() && parse_http_date(version) != object.modified) {
    return {};
  }
  return parse_range(call.header("range"), object.bytes);
}

Headers describe(const Call& call, const StoredObject& object, bool is_whole) {
  Headers headers = object.record;
  if (!is_whole || call.header("x-amz-checksum-mode") != "ENABLED") {
    std::erase_if(headers, [](const auto& field) { return is_checksum_field(field.first); });
  }
  headers.try_emplace("content-type", "binary/octet-stream");
  headers["last-modified"] = format_date(object.modified, DateStyle::http);
  headers["accept-ranges"] = "bytes";
  for (const std::string_view name : kStoredHeaders) {
    const auto wish = find_field(call.query, "response-" + std::string(name));
    if (!wish) continue;
    if (!is_header_value(*wish)) {
      throw S3Error(kInvalidArgument, quote(*wish) + " cannot be the value of a header");
    }
    headers[std::string(name)] = *wish;
  }
  return headers;
}

// If the token cannot be served, the data stays in the body.
void move_body_by_rdma(const Call& call, std::string_view token, Response& response) {
  std::string refusal;
  auto transfer = call.rdma.begin_transfer(token, refusal);
  if (!transfer) {
    response.headers[kRdmaReplyHeader] = kRdmaDeclined;
    return;
  }
  const ByteRange range = response.range;
  if (range.bytes > transfer->window_bytes()) {
    throw S3Error(kInvalidArgument, "the RDMA window is smaller than the " +
                                        std::to_string(range.bytes) + " bytes that were asked for");
  }
  const Descriptor file = std::move(response.file);
  transfer->deliver(range.bytes, [&](std::uint64_t offset, std::span<char> tile) {
    read_exactly(file.get(), range.offset + offset, tile);
  });
  report_rdma_transfer(response, range.bytes);
}

}  // namespace

// HEAD too.
Response get_object(const Call& call) {
  StoredObject object = call.storage.open(call.name);
  const bool is_wanted = client_lacks(object, call);
  ByteRange range{0, object.bytes};
  int status = is_wanted ? 200 : 304;
  if (is_wanted) {
    if (const auto part = wanted_range(call, object)) {
      range = *part;
      status = 206;
    }
  }
  Response response{.status = status,
                    .headers = describe(call, object, range.bytes == object.bytes),
                    .file = std::move(object.file),
                    .range = range};
  if (status == 206) {
    response.headers["content-range"] = "bytes " + std::to_string(range.offset) + '-' +
                                        std::to_string(range.offset + range.bytes - 1) + '/' +
                                        std::to_string(object.bytes);
  }
  const auto token = find_field(call.request.headers, kRdmaTokenHeader);
  if (token && is_wanted && call.request.method == "GET") move_body_by_rdma(call, *token, response);
  return response;
}

std::unique_ptr<Operation> put_object(const Call& call) {
  const WriteCondition condition = write_condition_of(call);
  call.storage.check_publishable(call.name, condition);
  return begin_upload(call, metadata_of(call), nullptr, [&call, condition](StagedFile& file) {
    call.storage.publish(file, call.name, condition);
  });
}

Response delete_object(const Call& call) {
  call.storage.remove(call.name, {.etags = std::string(call.header("if-match"))});
  return {.status = 204};
}

Response copy_object(const Call& call) {
  const auto source = std::make_shared<StoredObject>(open_copy_source(call));
  const std::string_view directive = call.header("x-amz-metadata-directive");
  Record record = source->record;
  if (directive == "REPLACE") {
    std::erase_if(record, [](const auto& field) {
      return field.first != "etag" && !is_checksum_field(field.first);
    });
    record.merge(metadata_of(call));
  } else if (!directive.empty() && directive != "COPY") {
    throw S3Error(kInvalidArgument, "x-amz-metadata-directive must be COPY or REPLACE");
  }
  const ChecksumKind* kind =
      checksum_kind_named_by(call.request.headers, "x-amz-checksum-algorithm");
  const WriteCondition condition = write_condition_of(call);
  call.storage.check_publishable(call.name, condition);

  return respond_after_copying(source->bytes, [=, &storage = call.storage,
                                               name = call.name]() mutable {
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
    storage.publish(file, name, condition);
    XmlWriter xml("CopyObjectResult");
    xml.text("LastModified", format_date(status_of(file.descriptor()).st_mtime, DateStyle::xml));
    write_checksum(xml.text("ETag", record["etag"]), record);
    return xml.finish();
  });
}

// `aws s3 cp` asks before it copies in parts. No object has tags, since they cannot be set.
Response get_object_tagging(const Call& call) {
  call.storage.open(call.name);
  return xml_response(XmlWriter("Tagging").open("TagSet"));
}

}  // namespace ringrun::detail::store
