#include "objectstore/server/object_headers.hpp"
#include "objectstore/server/upload.hpp"
#include "objectstore/storage/files.hpp"
#include "objectstore/storage/multipart.hpp"

namespace ringrun::detail::store {
namespace {

constexpr const char* kChecksumAlgorithmHeader = "x-amz-checksum-algorithm";

int checked_part_number(std::string_view text) {
  const auto number = parse_unsigned(trim(text));
  if (number && *number >= 1 && *number <= kMostParts) return static_cast<int>(*number);
  throw S3Error(kInvalidArgument, "a part's number is 1 to 10000, not " + quote(text));
}

std::shared_ptr<MultipartUpload> upload_of(const Call& call) {
  return std::make_shared<MultipartUpload>(call.storage, call.name, call.parameter("uploadId"));
}

const ChecksumKind* checksum_kind_of(const MultipartUpload& upload) {
  return checksum_kind_named_by(upload.record(), kChecksumAlgorithmHeader);
}

struct ChosenPart {
  int number;
  std::uint64_t bytes;
  Record record;
};

StoredObject open_matching_part(const MultipartUpload& upload, int number, std::string_view etag) {
  auto part = upload.open_part(number);
  if (part && etag_matches(etag, part->etag())) return std::move(*part);
  throw S3Error(kInvalidPart,
                "the upload has no part " + std::to_string(number) + " of ETag " + quote(etag));
}

std::vector<ChosenPart> choose_parts(const MultipartUpload& upload, std::string_view body) {
  pugi::xml_document document;
  std::vector<ChosenPart> parts;
  for (const auto node : parse_xml(document, body, "CompleteMultipartUpload").children("Part")) {
    const int number = checked_part_number(node.child_value("PartNumber"));
    if (!parts.empty() && number <= parts.back().number) {
      throw S3Error(kInvalidPartOrder, "the parts are not in ascending order");
    }
    StoredObject part = open_matching_part(upload, number, node.child_value("ETag"));
    for (const ChecksumKind& kind : kChecksumKinds) {
      const std::string_view given =
          node.child_value(("Checksum" + std::string(kind.name)).c_str());
      if (!given.empty() && given != field_or_empty(part.record, kind.header)) {
        throw S3Error(kInvalidPart, "part " + std::to_string(number) + " has another checksum");
      }
    }
    parts.push_back({number, part.bytes, std::move(part.record)});
  }
  if (parts.empty()) {
    throw S3Error(kMalformedXml, "the body must be a <CompleteMultipartUpload> with a <Part>");
  }
  for (const ChosenPart& part : std::span(parts).first(parts.size() - 1)) {
    if (part.bytes >= kLeastPartBytes) continue;
    throw S3Error(kEntityTooSmall, "part " + std::to_string(part.number) +
                                       " is under 5 MiB, which only the last may be");
  }
  return parts;
}

std::string multipart_etag(const std::vector<ChosenPart>& parts) {
  Digest md5(Algorithm::md5);
  for (const ChosenPart& part : parts) {
    md5.update(from_hex(field_or_empty(part.record, "etag").substr(1, 32)).value_or(""));
  }
  return '"' + hex(md5.finish()) + '-' + std::to_string(parts.size()) + '"';
}

// Either the CRC of all the data, or a checksum of the parts' checksums.
std::string multipart_checksum(const std::vector<ChosenPart>& parts, const ChecksumKind& kind,
                               bool of_full_object) {
  std::string joined;
  for (const ChosenPart& part : parts) {
    const auto checksum = from_base64(field_or_empty(part.record, kind.header)).value_or("");
    if (checksum.empty()) {
      throw S3Error(kInvalidPart, "part " + std::to_string(part.number) + " has no " +
                                      std::string(kind.name) + ", which this upload needs");
    }
    if (of_full_object) {
      joined = join_crcs(kind.algorithm, joined, checksum, part.bytes);
    } else {
      joined += checksum;
    }
  }
  if (of_full_object) return base64(joined);
  return base64(digest_of(kind.algorithm, joined)) + '-' + std::to_string(parts.size());
}

Record record_of_whole(const Call& call, const MultipartUpload& upload,
                       const std::vector<ChosenPart>& parts) {
  Record record = upload.record();
  record.erase(kChecksumAlgorithmHeader);
  record["etag"] = multipart_etag(parts);
  const ChecksumKind* given = checksum_kind_in(call.request.headers);
  const ChecksumKind* kind = given != nullptr ? given : checksum_kind_of(upload);
  if (kind == nullptr) return record;
  const bool is_full = is_crc(kind->algorithm) && record[kChecksumTypeHeader] != "COMPOSITE";
  record[kChecksumTypeHeader] = is_full ? "FULL_OBJECT" : "COMPOSITE";
  const std::string& computed = record[std::string(kind->header)] =
      multipart_checksum(parts, *kind, is_full);
  const std::string_view stated = call.header(kind->header);
  if (given != nullptr && stated != computed && stated != computed.substr(0, computed.find('-'))) {
    throw S3Error(kBadDigest, "the parts do not have the checksum that was given for the whole");
  }
  return record;
}

ByteRange copy_range_of(const Call& call, const StoredObject& source) {
  const auto text = find_field(call.request.headers, "x-amz-copy-source-range");
  const auto range = text ? parse_range(*text, UINT64_MAX) : ByteRange{0, source.bytes};
  if (!range || range->offset + range->bytes > source.bytes) {
    throw S3Error(kInvalidArgument, "x-amz-copy-source-range must be bytes=FIRST-LAST, within " +
                                        std::to_string(source.bytes) + " bytes");
  }
  if (range->bytes > kMostPutBytes) throw S3Error(kEntityTooLarge, "a part has at most 5 GiB");
  return *range;
}

}  // namespace

Response create_multipart_upload(const Call& call) {
  call.storage.check_publishable(call.name, {});
  Headers checksum;
  if (const auto* kind = checksum_kind_named_by(call.request.headers, kChecksumAlgorithmHeader)) {
    const bool is_full = call.header(kChecksumTypeHeader) == "FULL_OBJECT" ||
                         kind->algorithm == Algorithm::crc64nvme;
    if (is_full && !is_crc(kind->algorithm)) {
      throw S3Error(kInvalidRequest, "only a CRC can be a multipart upload's FULL_OBJECT checksum");
    }
    checksum[kChecksumAlgorithmHeader] = kind->name;
    checksum[kChecksumTypeHeader] = is_full ? "FULL_OBJECT" : "COMPOSITE";
  }
  Record record = metadata_of(call);
  record.insert(checksum.begin(), checksum.end());
  XmlWriter xml("InitiateMultipartUploadResult");
  xml.text("Bucket", call.name.bucket).text("Key", call.name.key);
  xml.text("UploadId", MultipartUpload::create(call.storage, call.name, std::move(record)));
  Response response = xml_response(xml);
  response.headers.merge(checksum);
  return response;
}

std::unique_ptr<Operation> upload_part(const Call& call) {
  const int number = checked_part_number(call.parameter("partNumber"));
  const auto upload = upload_of(call);
  return begin_upload(call, {}, checksum_kind_of(*upload),
                      [upload, number](StagedFile& file) { upload->add_part(file, number); });
}

Response upload_part_copy(const Call& call) {
  const int number = checked_part_number(call.parameter("partNumber"));
  const auto upload = upload_of(call);
  const auto source = std::make_shared<StoredObject>(open_copy_source(call));
  const ByteRange range = copy_range_of(call, *source);
  return respond_after_copying(range.bytes, [=, &storage = call.storage, md5 = call.md5_etags] {
    StagedFile file = storage.stage(range.bytes);
    ContentCheck check({}, md5, checksum_kind_of(*upload));
    read_in_pieces(source->file.get(), range, [&](std::string_view piece) {
      check.update(piece);
      file.append(piece);
    });
    Record record = check.finish({});
    file.seal(record);
    upload->add_part(file, number);
    XmlWriter xml("CopyPartResult");
    xml.text("LastModified", format_date(std::time(nullptr), DateStyle::xml));
    write_checksum(xml.text("ETag", record["etag"]), record);
    return xml.finish();
  });
}

Response complete_multipart_upload(const Call& call) {
  const auto upload = upload_of(call);
  const std::vector<ChosenPart> parts = choose_parts(*upload, call.body);
  const Record record = record_of_whole(call, *upload, parts);
  const WriteCondition condition = write_condition_of(call);
  call.storage.check_publishable(call.name, condition);
  std::uint64_t bytes = 0;
  for (const ChosenPart& part : parts) bytes += part.bytes;
  if (parse_unsigned(call.header("x-amz-mp-object-size")).value_or(bytes) != bytes) {
    throw S3Error(kInvalidRequest, "the parts do not add up to x-amz-mp-object-size");
  }

  return respond_after_copying(bytes, [=, &storage = call.storage, name = call.name] {
    // Nothing is reserved: where the file system shares blocks, no new room is needed.
    StagedFile file = storage.stage(0);
    for (const ChosenPart& chosen : parts) {
      const StoredObject part =
          open_matching_part(*upload, chosen.number, field_or_empty(chosen.record, "etag"));
      file.append_from(part.file.get(), {0, part.bytes});
    }
    file.seal(record);
    storage.publish(file, name, condition);
    upload->remove();
    XmlWriter xml("CompleteMultipartUploadResult");
    xml.text("Location", encode_path(name.path()));
    xml.text("Bucket", name.bucket).text("Key", name.key);
    write_checksum(xml.text("ETag", field_or_empty(record, "etag")), record);
    if (const auto type = find_field(record, kChecksumTypeHeader)) xml.text("ChecksumType", *type);
    return xml.finish();
  });
}

Response abort_multipart_upload(const Call& call) {
  upload_of(call)->remove();
  return {.status = 204};
}

}  // namespace ringrun::detail::store
