#include "objectstore/server/content_check.hpp"

#include "objectstore/protocol/s3_error.hpp"

namespace ringrun::detail::store {

const ChecksumKind* checksum_kind_in(const Headers& fields) {
  const ChecksumKind* found = nullptr;
  for (const ChecksumKind& kind : kChecksumKinds) {
    if (!fields.contains(kind.header)) continue;
    if (found != nullptr) throw S3Error(kInvalidRequest, "give one x-amz-checksum header, not two");
    found = &kind;
  }
  return found;
}

const ChecksumKind* checksum_kind_named_by(const Headers& headers, std::string_view header) {
  const auto name = find_field(headers, header);
  if (!name) return nullptr;
  if (const ChecksumKind* kind = find_checksum_kind(*name)) return kind;
  throw S3Error(kInvalidRequest, "{} cannot be {}; use CRC32, CRC32C, CRC64NVME, SHA1 or SHA256",
                header, quote(*name));
}

ContentCheck::ContentCheck(const Headers& headers, bool wants_md5,
                           const ChecksumKind* default_kind) {
  if (const auto text = find_field(headers, "content-md5")) {
    given_md5_ = from_base64(*text);
    if (!given_md5_ || given_md5_->size() != 16) {
      throw S3Error(kInvalidDigest, "Content-MD5 is not an MD5 in base64");
    }
  }
  if (wants_md5 || given_md5_) md5_.emplace(HashAlgorithm::md5);

  kind_ = checksum_kind_in(headers);
  if (kind_ != nullptr) {
    given_checksum_ = field_or_empty(headers, kind_->header);
    if (from_base64(*given_checksum_).value_or("").size() != kind_->bytes) {
      throw S3Error(kInvalidRequest, "{} is not a checksum in base64", kind_->header);
    }
  } else {
    kind_ = checksum_kind_named_by(headers, "x-amz-trailer");
    awaits_trailer_ = kind_ != nullptr;
  }
  if (kind_ == nullptr) kind_ = checksum_kind_named_by(headers, "x-amz-sdk-checksum-algorithm");
  if (kind_ == nullptr) kind_ = checksum_kind_named_by(headers, "x-amz-checksum-algorithm");
  if (kind_ == nullptr) kind_ = default_kind;
  if (kind_ != nullptr) checksum_.emplace(kind_->algorithm);
}

void ContentCheck::update(std::string_view data) {
  if (md5_) md5_->update(data);
  if (checksum_) checksum_->update(data);
}

Record ContentCheck::finish(const Headers& trailers) {
  Record record;
  if (md5_) {
    const std::string md5 = md5_->finish();
    if (given_md5_ && given_md5_ != md5) {
      throw S3Error(kBadDigest, "the data does not have the Content-MD5 that came with it");
    }
    record["etag"] = '"' + hex(md5) + '"';
  } else {
    record["etag"] = opaque_etag(random_hex(16));
  }
  if (checksum_kind_in(trailers) != (awaits_trailer_ ? kind_ : nullptr)) {
    throw S3Error(kInvalidRequest, "the body's trailer is not the one that x-amz-trailer names");
  }
  if (!checksum_) return record;
  if (awaits_trailer_) given_checksum_ = field_or_empty(trailers, kind_->header);
  const std::string& computed = record[std::string(kind_->header)] = base64(checksum_->finish());
  if (given_checksum_ && given_checksum_ != computed) {
    throw S3Error(kBadDigest, "the data does not have the {} that came with it", kind_->name);
  }
  record[kChecksumTypeHeader] = "FULL_OBJECT";
  return record;
}

}  // namespace ringrun::detail::store
