#include "objectstore/server/object_headers.hpp"

#include <algorithm>

#include "objectstore/server/content_check.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::string_view kUserMetadataPrefix = "x-amz-meta-";
constexpr std::size_t kMostUserMetadataBytes = 2 * kKiB;
constexpr std::uint64_t kSlowCopyBytes = 64 * kMiB;

// aws-chunked says how the request was framed, not what the object is.
std::string without_aws_chunked(std::string_view encodings) {
  std::string kept;
  for (const std::string_view encoding : split(encodings, ',')) {
    if (trim(encoding) != "aws-chunked") kept.append(kept.empty() ? "" : ",").append(encoding);
  }
  return std::string(trim(kept));
}

}  // namespace

bool is_header_value(std::string_view text) {
  return std::none_of(text.begin(), text.end(),
                      [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

Record metadata_of(const S3Call& call) {
  Record record;
  std::size_t user_bytes = 0;
  for (const auto& [name, value] : call.request.headers) {
    if (name.starts_with(kUserMetadataPrefix)) {
      user_bytes += name.size() - kUserMetadataPrefix.size() + value.size();
      record[name] = value;
    } else if (std::count(kStoredHeaders.begin(), kStoredHeaders.end(), name) > 0) {
      std::string kept = name == "content-encoding" ? without_aws_chunked(value) : value;
      if (!kept.empty()) record[name] = std::move(kept);
    }
  }
  if (user_bytes > kMostUserMetadataBytes) {
    throw S3Error(kMetadataTooLarge, "user metadata has {} bytes, and the limit is 2048",
                  user_bytes);
  }
  if (auto name = storage_class_of(call)) record[kStorageClassField] = std::move(*name);
  return record;
}

std::optional<std::string> storage_class_of(const S3Call& call) {
  const std::string_view name = call.header(kStorageClassField);
  if (name.empty() || name == "STANDARD") return {};
  if (is_among(name, "REDUCED_REDUNDANCY STANDARD_IA ONEZONE_IA INTELLIGENT_TIERING GLACIER_IR")) {
    return std::string(name);
  }
  throw S3Error(kInvalidStorageClass, "this store has no storage class {}; use STANDARD",
                quote(name));
}

std::time_t date_in_condition(std::string_view name, std::string_view text) {
  if (const auto date = parse_http_date(text)) return *date;
  throw S3Error(kInvalidArgument,
                "{} cannot be {}; give a date such as Thu, 01 Jan 2026 00:00:00 GMT", name,
                quote(text));
}

std::uint64_t size_in_condition(std::string_view name, std::string_view text) {
  if (const auto bytes = parse_unsigned(text)) return *bytes;
  throw S3Error(kInvalidArgument, "{} cannot be {}; give a count of bytes", name, quote(text));
}

int checked_part_number(std::string_view text) {
  const auto number = parse_unsigned(trim(text));
  if (number && *number >= 1 && *number <= kMostParts) return static_cast<int>(*number);
  throw S3Error(kInvalidArgument, "a part's number is 1 to 10000, not " + quote(text));
}

void write_owner(XmlWriter& xml) {
  xml.open("Owner").text("ID", kOwnerId).text("DisplayName", kOwnerId).close();
}

WriteCondition write_condition_of(const S3Call& call) {
  WriteCondition condition;
  for (const auto& [name, value] : call.request.headers) {
    if (name == "if-none-match") {
      if (value != "*") throw S3Error(kNotImplemented, "on a write, If-None-Match can only be *");
      condition.absent = true;
    } else if (name == "if-match") {
      condition.etags = value;
    } else if (name == "if-unmodified-since") {
      condition.unmodified_since = date_in_condition(name, value);
    } else if (name == "x-amz-if-match-last-modified-time") {
      condition.modified = date_in_condition(name, value);
    } else if (name == "x-amz-if-match-size") {
      condition.bytes = size_in_condition(name, value);
    }
  }
  return condition;
}

bool passes_conditions(const StoredObject& object, const S3Call& call, const std::string& prefix) {
  // A date counts only where no ETag is given.
  if (const auto etags = find_field(call.request.headers, prefix + "if-match")) {
    if (!etag_matches(*etags, object.etag())) {
      throw S3Error(kPreconditionFailed, "the object has changed: it has another ETag");
    }
  } else if (const auto date = parse_http_date(call.header(prefix + "if-unmodified-since"))) {
    if (object.modified > *date) throw S3Error(kPreconditionFailed, "the object has changed");
  }
  if (const std::string_view etags = call.header(prefix + "if-none-match"); !etags.empty()) {
    return !etag_matches(etags, object.etag());
  }
  const auto date = parse_http_date(call.header(prefix + "if-modified-since"));
  return !date || object.modified > *date;
}

StoredObject open_copy_source(const S3Call& call) {
  std::string_view source = call.header("x-amz-copy-source");
  if (source.starts_with('/')) source.remove_prefix(1);
  const std::size_t version = source.find("?versionId=");
  if (version != std::string_view::npos && source.substr(version) != "?versionId=null") {
    throw S3Error(kNotImplemented, "this store keeps no versions");
  }
  const std::string path = percent_decode(source.substr(0, version)).value_or("");
  const std::size_t slash = path.find('/');
  if (slash == std::string::npos) {
    throw S3Error(kInvalidArgument, "x-amz-copy-source must be BUCKET/KEY, percent-encoded");
  }
  // HTTP lets a read ignore a date that it cannot parse, but a copy is a write.
  for (const char* name :
       {"x-amz-copy-source-if-modified-since", "x-amz-copy-source-if-unmodified-since"}) {
    if (const auto text = find_field(call.request.headers, name)) date_in_condition(name, *text);
  }
  StoredObject object = call.storage.open({path.substr(0, slash), path.substr(slash + 1)});
  if (!passes_conditions(object, call, "x-amz-copy-source-")) {
    throw S3Error(kPreconditionFailed, "the source of the copy has not changed");
  }
  return object;
}

Response respond_after_copying(std::uint64_t bytes, std::function<std::string()> work) {
  if (bytes < kSlowCopyBytes) return xml_response(work());
  return {.headers = {{"content-type", "application/xml"}}, .slow_xml = std::move(work)};
}

std::string copy_result_xml(std::string_view root, std::time_t modified, const Record& record) {
  XmlWriter xml(root);
  xml.text("LastModified", format_date(modified, DateStyle::xml));
  write_checksum(xml.text("ETag", field_or_empty(record, "etag")), record);
  return xml.finish();
}

void write_checksum(XmlWriter& xml, const Record& record) {
  if (const ChecksumKind* kind = checksum_kind_in(record)) {
    xml.text("Checksum" + std::string(kind->name), field_or_empty(record, kind->header));
  }
}

}  // namespace ringrun::detail::store
