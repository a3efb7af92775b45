#include <fmt/format.h>

#include <algorithm>

#include "objectstore/protocol/digest.hpp"
#include "objectstore/server/object_headers.hpp"
#include "objectstore/storage/multipart.hpp"

namespace ringrun::detail::store {
namespace {

std::size_t page_size(const S3Call& call, std::string_view parameter) {
  return std::min<std::uint64_t>(call.count_parameter(parameter, kMostPageEntries),
                                 kMostPageEntries);
}

// Encodes the keys of one response. They are percent-encoded if the client asks for that, and also
// if one of them cannot be written in XML; either way the response says so.
class KeyEncoder {
 public:
  explicit KeyEncoder(const S3Call& call) : encodes_(call.query.contains("encoding-type")) {
    if (encodes_ && call.parameter("encoding-type") != "url") {
      throw S3Error(kInvalidArgument, "encoding-type can only be url");
    }
  }
  void allow_for(std::string_view key) { encodes_ = encodes_ || !fits_xml(key); }
  void declare(XmlWriter& xml) const {
    if (encodes_) xml.text("EncodingType", "url");
  }
  std::string operator()(std::string_view key) const {
    return encodes_ ? encode_path(key) : std::string(key);
  }

 private:
  bool encodes_;
};

ListRequest list_request_of(const S3Call& call, std::string_view after) {
  return {std::string(call.parameter("prefix")), std::string(call.parameter("delimiter")),
          std::string(after), page_size(call, "max-keys"), wall_clock_ns()};
}

// A token is the time at which the listing began, and the last entry so far.
std::string continuation_token(const ListRequest& request, const ListPage& page) {
  return fmt::format("{}-{}", request.began_ns, hex(page.last));
}

void resume_from(std::string_view token, ListRequest& request) {
  const std::vector<std::string_view> parts = split(token, '-');
  const auto began_ns = parse_unsigned(parts.front());
  const auto after = from_hex(parts.back());
  if (parts.size() != 2 || !began_ns || !after) {
    throw S3Error(kInvalidArgument, "this server did not make that continuation token");
  }
  request.began_ns = static_cast<std::int64_t>(*began_ns);
  request.after = *after;
}

// What the two versions of the listing share.
KeyEncoder write_page(XmlWriter& xml, const S3Call& call, const ListRequest& request,
                      const ListPage& page) {
  KeyEncoder encode(call);
  for (const ListedObject& object : page.objects) encode.allow_for(object.key);
  for (const std::string& prefix : page.prefixes) encode.allow_for(prefix);
  xml.text("Name", call.name.bucket).text("Prefix", encode(request.prefix));
  if (!request.delimiter.empty()) xml.text("Delimiter", encode(request.delimiter));
  xml.number("MaxKeys", request.most_entries).boolean("IsTruncated", page.truncated);
  encode.declare(xml);
  for (const ListedObject& object : page.objects) {
    xml.open("Contents").text("Key", encode(object.key));
    xml.text("LastModified", format_date(object.modified, DateStyle::xml));
    xml.text("ETag", object.etag).number("Size", object.bytes);
    xml.text("StorageClass", object.storage_class.empty() ? "STANDARD" : object.storage_class);
    if (call.parameter("fetch-owner") == "true") write_owner(xml);
    xml.close();
  }
  for (const std::string& prefix : page.prefixes) {
    xml.open("CommonPrefixes").text("Prefix", encode(prefix)).close();
  }
  return encode;
}

}  // namespace

Response list_objects_v1(const S3Call& call) {
  const ListRequest request = list_request_of(call, call.parameter("marker"));
  const ListPage page = list_objects(call.storage, call.folders, call.name.bucket, request);
  XmlWriter xml("ListBucketResult");
  const KeyEncoder encode = write_page(xml, call, request, page);
  xml.text("Marker", encode(request.after));
  if (page.truncated) xml.text("NextMarker", encode(page.last));
  return xml_response(xml);
}

Response list_objects_v2(const S3Call& call) {
  if (call.parameter("list-type") != "2") throw S3Error(kInvalidArgument, "list-type must be 2");
  const std::string_view start_after = call.parameter("start-after");
  const std::string_view token = call.parameter("continuation-token");
  ListRequest request = list_request_of(call, start_after);
  if (!token.empty()) resume_from(token, request);
  const ListPage page = list_objects(call.storage, call.folders, call.name.bucket, request);

  XmlWriter xml("ListBucketResult");
  const KeyEncoder encode = write_page(xml, call, request, page);
  xml.number("KeyCount", page.objects.size() + page.prefixes.size());
  if (!start_after.empty()) xml.text("StartAfter", encode(start_after));
  if (!token.empty()) xml.text("ContinuationToken", token);
  if (page.truncated) xml.text("NextContinuationToken", continuation_token(request, page));
  return xml_response(xml);
}

Response list_multipart_uploads(const S3Call& call) {
  call.storage.open_bucket(call.name.bucket);
  const std::string_view key_marker = call.parameter("key-marker");
  const std::string_view id_marker = call.parameter("upload-id-marker");
  std::vector<UploadEntry> uploads = MultipartUpload::list(call.storage, call.name.bucket);
  std::erase_if(uploads, [&](const UploadEntry& upload) {
    return !upload.key.starts_with(call.parameter("prefix")) || upload.key < key_marker ||
           (upload.key == key_marker && (id_marker.empty() || upload.id <= id_marker));
  });
  const std::size_t most = page_size(call, "max-uploads");
  const bool truncated = most > 0 && uploads.size() > most;
  uploads.resize(std::min(uploads.size(), most));

  KeyEncoder encode(call);
  for (const UploadEntry& upload : uploads) encode.allow_for(upload.key);
  XmlWriter xml("ListMultipartUploadsResult");
  xml.text("Bucket", call.name.bucket).number("MaxUploads", most).boolean("IsTruncated", truncated);
  encode.declare(xml);
  if (truncated) {
    xml.text("NextKeyMarker", encode(uploads.back().key));
    xml.text("NextUploadIdMarker", uploads.back().id);
  }
  for (const UploadEntry& upload : uploads) {
    xml.open("Upload").text("Key", encode(upload.key)).text("UploadId", upload.id);
    xml.text("Initiated", format_date(upload.began, DateStyle::xml)).close();
  }
  return xml_response(xml);
}

Response list_parts(const S3Call& call) {
  const MultipartUpload upload(call.storage, call.name, call.parameter("uploadId"));
  const std::uint64_t marker = call.count_parameter("part-number-marker", 0);
  std::vector<int> numbers = upload.part_numbers();
  std::erase_if(numbers, [marker](std::uint64_t number) { return number <= marker; });
  const std::size_t most = page_size(call, "max-parts");
  const bool truncated = most > 0 && numbers.size() > most;
  numbers.resize(std::min(numbers.size(), most));

  XmlWriter xml("ListPartsResult");
  xml.text("Bucket", call.name.bucket).text("Key", call.name.key);
  xml.text("UploadId", call.parameter("uploadId")).number("PartNumberMarker", marker);
  xml.number("MaxParts", most).boolean("IsTruncated", truncated);
  if (truncated) xml.number("NextPartNumberMarker", numbers.back());
  for (const int number : numbers) {
    const auto part = upload.open_part(number);
    if (!part) continue;
    xml.open("Part").number("PartNumber", number).text("ETag", part->etag());
    xml.text("LastModified", format_date(part->modified, DateStyle::xml));
    write_checksum(xml.number("Size", part->bytes), part->record);
    xml.close();
  }
  return xml_response(xml);
}

}  // namespace ringrun::detail::store
