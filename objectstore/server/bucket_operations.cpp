#include <fmt/format.h>

#include "objectstore/server/object_headers.hpp"
#include "objectstore/storage/multipart.hpp"

namespace ringrun::detail::store {
namespace {

// The store is in every region, so any LocationConstraint holds.
void check_bucket_configuration(std::string_view body) {
  if (body.empty()) return;
  pugi::xml_document document;
  const pugi::xml_node root = parse_xml(document, body, "CreateBucketConfiguration");
  if (!root) {
    throw S3Error(
        kMalformedXml,
        "a PUT with no key makes a bucket, and its body is no <CreateBucketConfiguration>;"
        " if the Host names the bucket, create it and start the server with --domain");
  }
  for (const pugi::xml_node setting : root.children()) {
    if (setting.type() != pugi::node_element || !setting.first_child()) continue;
    if (std::string_view(setting.name()) == "LocationConstraint") continue;
    refuse_feature(fmt::format("the setting {} of a bucket", quote(setting.name())));
  }
}

WriteCondition delete_condition_in(const pugi::xml_node object) {
  WriteCondition condition;
  for (const pugi::xml_node field : object.children()) {
    const std::string_view name = field.name();
    const std::string_view text = trim(field.child_value());
    if (name == "ETag") {
      condition.etags = text;
    } else if (name == "LastModifiedTime") {
      condition.modified = date_in_condition(name, text);
    } else if (name == "Size") {
      condition.bytes = size_in_condition(name, text);
    } else if (name == "VersionId") {
      if (!text.empty() && text != "null") refuse_feature("versions");
    } else if (field.type() == pugi::node_element && name != "Key") {
      refuse_feature(fmt::format("the field {} of a delete", quote(name)));
    }
  }
  return condition;
}

}  // namespace

// The continuation token is the last name so far.
Response list_buckets(const S3Call& call) {
  std::vector<BucketEntry> buckets = call.storage.buckets();
  std::erase_if(buckets, [&call](const BucketEntry& bucket) {
    return !bucket.name.starts_with(call.parameter("prefix")) ||
           bucket.name <= call.parameter("continuation-token");
  });
  const std::uint64_t most = call.count_parameter("max-buckets", UINT64_MAX);
  if (most == 0) throw S3Error(kInvalidArgument, "max-buckets must be at least 1");
  XmlWriter xml("ListAllMyBucketsResult");
  write_owner(xml);
  if (buckets.size() > most) {
    buckets.resize(most);
    xml.text("ContinuationToken", buckets.back().name);
  }
  xml.open("Buckets");
  for (const BucketEntry& bucket : buckets) {
    xml.open("Bucket").text("Name", bucket.name);
    xml.text("CreationDate", format_date(bucket.modified, DateStyle::xml)).close();
  }
  return xml_response(xml);
}

Response create_bucket(const S3Call& call) {
  check_bucket_configuration(call.body);
  call.storage.create_bucket(call.name.bucket);
  return {.headers = {{"location", '/' + call.name.bucket}}};
}

Response head_bucket(const S3Call& call) {
  call.storage.open_bucket(call.name.bucket);
  return {};
}

Response delete_bucket(const S3Call& call) {
  call.storage.delete_bucket(call.name.bucket);
  // No request could reach the bucket's unfinished uploads.
  for (const UploadEntry& upload : MultipartUpload::list(call.storage, call.name.bucket)) {
    MultipartUpload(call.storage, {call.name.bucket, upload.key}, upload.id).remove();
  }
  return {.status = 204};
}

Response get_bucket_location(const S3Call& call) {
  call.storage.open_bucket(call.name.bucket);
  return xml_response(XmlWriter("LocationConstraint").finish());
}

Response get_bucket_versioning(const S3Call& call) {
  call.storage.open_bucket(call.name.bucket);
  return xml_response(XmlWriter("VersioningConfiguration").finish());
}

Response delete_objects(const S3Call& call) {
  call.storage.open_bucket(call.name.bucket);
  pugi::xml_document document;
  const pugi::xml_node root = parse_xml(document, call.body, "Delete");
  const auto objects = root.children("Object");
  const auto count = static_cast<std::size_t>(std::distance(objects.begin(), objects.end()));
  if (count == 0 || count > kMostPageEntries) {
    throw S3Error(kMalformedXml, "the body must be a <Delete> of 1 to 1000 objects");
  }
  const bool is_quiet = root.child("Quiet").text().as_bool();
  XmlWriter xml("DeleteResult");
  for (const pugi::xml_node object : objects) {
    std::string key;  // its text may be in several pieces, some of them CDATA
    for (const pugi::xml_node piece : object.child("Key")) key += piece.value();
    try {
      call.storage.remove({call.name.bucket, key}, delete_condition_in(object));
      if (!is_quiet) xml.open("Deleted").text("Key", key).close();
    } catch (const S3Error& error) {
      xml.open("Error").text("Key", key).text("Code", error.code().name);
      xml.text("Message", error.what()).close();
    }
  }
  return xml_response(xml);
}

}  // namespace ringrun::detail::store
