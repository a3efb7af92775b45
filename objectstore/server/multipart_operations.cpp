#include <fmt/format.h>

#include "objectstore/server/object_headers.hpp"
#include "objectstore/server/part_sizes.hpp"
#include "objectstore/server/upload.hpp"
#include "objectstore/storage/files.hpp"
#include "objectstore/storage/multipart.hpp"

namespace ringrun::detail::store {
namespace {

constexpr const char* kChecksumAlgorithmHeader = "x-amz-checksum-algorithm";
// In the record of a part that was copied: the mode of its source.
constexpr const char* kSourceModeField = "ringrun-source-mode";

std::shared_ptr<MultipartUpload> upload_of(const S3Call& call) {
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
  throw S3Error(kInvalidPart, "the upload has no part {} of ETag {}", number, quote(etag));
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
        throw S3Error(kInvalidPart, "part {} has another checksum", number);
      }
    }
    parts.push_back({number, part.bytes, std::move(part.record)});
  }
  if (parts.empty()) {
    throw S3Error(kMalformedXml, "the body must be a <CompleteMultipartUpload> with a <Part>");
  }
  for (const ChosenPart& part : std::span(parts).first(parts.size() - 1)) {
    if (part.bytes >= kLeastPartBytes) continue;
    throw S3Error(kEntityTooSmall, "part {} is under 5 MiB, which only the last may be",
                  part.number);
  }
  return parts;
}

std::string multipart_etag(const std::vector<ChosenPart>& parts) {
  Digest md5(HashAlgorithm::md5);
  for (const ChosenPart& part : parts) {
    md5.update(from_hex(field_or_empty(part.record, "etag").substr(1, 32)).value_or(""));
  }
  return fmt::format(R"("{}-{}")", hex(md5.finish()), parts.size());
}

// Either the CRC of all the data, or a checksum of the parts' checksums.
std::string multipart_checksum(const std::vector<ChosenPart>& parts, const ChecksumKind& kind,
                               bool of_full_object) {
  std::string joined;
  for (const ChosenPart& part : parts) {
    const auto checksum = from_base64(field_or_empty(part.record, kind.header)).value_or("");
    if (checksum.empty()) {
      throw S3Error(kInvalidPart, "part {} has no {}, which this upload needs", part.number,
                    kind.name);
    }
    if (of_full_object) {
      joined = combine_crcs(kind.algorithm, joined, checksum, part.bytes);
    } else {
      joined += checksum;
    }
  }
  if (of_full_object) return base64(joined);
  return fmt::format("{}-{}", base64(digest_of(kind.algorithm, joined)), parts.size());
}

Record record_of_whole(const S3Call& call, const MultipartUpload& upload,
                       const std::vector<ChosenPart>& parts) {
  Record record = upload.record();
  record.erase(kChecksumAlgorithmHeader);
  record["etag"] = multipart_etag(parts);
  std::vector<std::uint64_t> sizes;
  sizes.reserve(parts.size());
  for (const ChosenPart& part : parts) sizes.push_back(part.bytes);
  record[kPartSizesField] = format_part_sizes(sizes);
  const ChecksumKind* given = checksum_kind_in(call.request.headers);
  const ChecksumKind* kind = given != nullptr ? given : checksum_kind_of(upload);
  if (kind == nullptr) return record;
  const bool is_full = is_crc(kind->algorithm) && record[kChecksumTypeHeader] != "COMPOSITE";
  record[kChecksumTypeHeader] = is_full ? "FULL_OBJECT" : "COMPOSITE";
  if (const auto type = find_field(call.request.headers, kChecksumTypeHeader);
      type && type != record[kChecksumTypeHeader]) {
    throw S3Error(kInvalidRequest, "this upload's checksum type is " + record[kChecksumTypeHeader]);
  }
  const std::string& computed = record[std::string(kind->header)] =
      multipart_checksum(parts, *kind, is_full);
  const std::string_view stated = call.header(kind->header);
  if (given != nullptr && stated != computed && stated != computed.substr(0, computed.find('-'))) {
    throw S3Error(kBadDigest, "the parts do not have the checksum that was given for the whole");
  }
  return record;
}

ByteRange copy_range_of(const S3Call& call, const StoredObject& source) {
  const auto text = find_field(call.request.headers, "x-amz-copy-source-range");
  const auto range = text ? parse_range(*text, UINT64_MAX) : ByteRange{0, source.bytes};
  if (!range || range->offset + range->bytes > source.bytes) {
    throw S3Error(kInvalidArgument,
                  "x-amz-copy-source-range must be bytes=FIRST-LAST, within {} bytes",
                  source.bytes);
  }
  if (range->bytes > kMostPutBytes) throw S3Error(kEntityTooLarge, "a part has at most 5 GiB");
  return *range;
}

// Recognises a repeated request, even if its XML is formatted differently.
std::string digest_of_part_list(std::string_view body) {
  pugi::xml_document document;
  Digest digest(HashAlgorithm::sha256);
  for (const auto node : parse_xml(document, body, "CompleteMultipartUpload").children("Part")) {
    digest.update(fmt::format("{} {}\n", trim(node.child_value("PartNumber")),
                              without_quotes(node.child_value("ETag"))));
  }
  return hex(digest.finish());
}

// One request to complete an upload. It outlives its Call if the copying is slow.
class UploadCompletion {
 public:
  explicit UploadCompletion(const S3Call& call)
      : storage_(call.storage),
        name_(call.name),
        id_(call.parameter("uploadId")),
        part_list_(digest_of_part_list(call.body)) {}

  // Makes every check that needs no copying, and returns the object's size.
  std::uint64_t prepare(const S3Call& call) {
    const auto upload = upload_of(call);
    parts_ = choose_parts(*upload, call.body);
    record_ = record_of_whole(call, *upload, parts_);
    condition_ = write_condition_of(call);
    storage_.check_publishable(name_, condition_);
    std::uint64_t bytes = 0;
    for (const ChosenPart& part : parts_) bytes += part.bytes;
    const auto stated = find_field(call.request.headers, "x-amz-mp-object-size");
    if (stated && parse_unsigned(*stated) != bytes) {
      throw S3Error(kInvalidRequest, "the parts do not add up to x-amz-mp-object-size");
    }
    return bytes;
  }

  // Waits for an identical request that is under way, and returns its answer, if there is one.
  std::optional<std::string> await_earlier_answer() const {
    const NameLocks::Lock lock = MultipartUpload::lock(storage_, id_);
    return earlier_answer();
  }

  std::string run() const {
    const NameLocks::Lock lock = MultipartUpload::lock(storage_, id_);
    if (auto answer = earlier_answer()) return std::move(*answer);
    const MultipartUpload upload(storage_, name_, id_);  // it may have ended during the wait
    // Nothing is reserved: where the file system shares blocks, no new room is needed.
    StagedFile file = storage_.stage(0);
    mode_t mode = kNewFileMode;
    for (const ChosenPart& chosen : parts_) {
      const StoredObject part =
          open_matching_part(upload, chosen.number, field_or_empty(chosen.record, "etag"));
      file.append_from(part.file.get(), {0, part.bytes});
      mode &= parse_unsigned(field_or_empty(part.record, kSourceModeField)).value_or(mode);
    }
    file.seal(record_);
    storage_.publish(file, name_, condition_, mode);
    std::string answer = result_xml();
    upload.remove_with_receipt({{"parts", part_list_}, {"answer", answer}});
    return answer;
  }

 private:
  std::optional<std::string> earlier_answer() const {
    auto receipt = MultipartUpload::find_receipt(storage_, name_, id_);
    if (!receipt || (*receipt)["parts"] != part_list_) return {};
    return (*receipt)["answer"];
  }

  std::string result_xml() const {
    XmlWriter xml("CompleteMultipartUploadResult");
    xml.text("Location", encode_path(name_.path()));
    xml.text("Bucket", name_.bucket).text("Key", name_.key);
    write_checksum(xml.text("ETag", field_or_empty(record_, "etag")), record_);
    if (const auto type = find_field(record_, kChecksumTypeHeader)) xml.text("ChecksumType", *type);
    return xml.finish();
  }

  Storage& storage_;
  ObjectName name_;
  std::string id_;
  std::string part_list_;
  std::vector<ChosenPart> parts_;
  Record record_;
  WriteCondition condition_;
};

}  // namespace

Response create_multipart_upload(const S3Call& call) {
  call.storage.check_publishable(call.name, {});
  Headers checksum;
  if (const auto* kind = checksum_kind_named_by(call.request.headers, kChecksumAlgorithmHeader)) {
    const bool is_full = call.header(kChecksumTypeHeader) == "FULL_OBJECT" ||
                         kind->algorithm == HashAlgorithm::crc64nvme;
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

std::unique_ptr<RequestHandler> upload_part(const S3Call& call) {
  const int number = checked_part_number(call.parameter("partNumber"));
  const auto upload = upload_of(call);
  return begin_upload(call, {}, checksum_kind_of(*upload),
                      [upload, number](StagedFile& file) { upload->add_part(file, number); });
}

Response upload_part_copy(const S3Call& call) {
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
    record[kSourceModeField] = std::to_string(source->mode);
    file.seal(record);
    upload->add_part(file, number);
    return copy_result_xml("CopyPartResult", std::time(nullptr), record);
  });
}

Response complete_multipart_upload(const S3Call& call) {
  const auto completion = std::make_shared<UploadCompletion>(call);
  std::uint64_t bytes = 0;
  try {
    bytes = completion->prepare(call);
  } catch (const S3Error&) {
    // An earlier copy of this request may have removed the parts, or made its condition false.
    const auto answer = completion->await_earlier_answer();
    if (!answer) throw;
    return xml_response(*answer);
  }
  return respond_after_copying(bytes, [completion] { return completion->run(); });
}

Response abort_multipart_upload(const S3Call& call) {
  const NameLocks::Lock lock = MultipartUpload::lock(call.storage, call.parameter("uploadId"));
  upload_of(call)->remove();
  return {.status = 204};
}

}  // namespace ringrun::detail::store
