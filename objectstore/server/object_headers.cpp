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

Record metadata_of(const Call& call) {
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
    throw S3Error(kMetadataTooLarge, "user metadata has " + std::to_string(user_bytes) +
                                         " bytes, and the limit is 2048");
  }
  return record;
}

WriteCondition write_condition_of(const Call& call) {
  const std::string_view none_match = call.header("if-none-match");
  if (!none_match.empty() && none_match != "*") {
    throw S3Error(kNotImplemented, "on a write, If-None-Match can only be *");
  }
  return {none_match == "*", std::string(call.header("if-match"))};
}

bool client_lacks(const StoredObject& object, const Call& call, const std::string& prefix) {
  // A date counts only where no ETag is given.
  if (const std::string_view etags = call.header(prefix + "if-match"); !etags.empty()) {
    if (!etag_matches(etags, object.etag())) {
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

StoredObject open_copy_source(const Call& call) {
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
  StoredObject object = call.storage.open({path.substr(0, slash), path.substr(slash + 1)});
  if (!client_lacks(object, call, "x-amz-copy-source-")) {
    throw S3Error(kPreconditionFailed, "the source of the copy has not changed");
  }
  return object;
}

Response respond_after_copying(std::uint64_t bytes, std::function<std::string()> work) {
  Response response{.headers = {{"content-type", "application/xml"}}};
  if (bytes >= kSlowCopyBytes) {
    response.slow_xml = std::move(work);
  } else {
    response.text = std::string(XmlWriter::kDeclaration) + work();
  }
  return response;
}

void write_checksum(XmlWriter& xml, const Record& record) {
  if (const ChecksumKind* kind = checksum_kind_in(record)) {
    xml.text("Checksum" + std::string(kind->name), field_or_empty(record, kind->header));
  }
}

}  // namespace ringrun::detail::store
