#include "objectstore/server/operations.hpp"
#include "objectstore/storage/multipart.hpp"

namespace ringrun::detail::store {

Response list_buckets(const Call& call) {
  XmlWriter xml("ListAllMyBucketsResult");
  xml.open("Owner").text("ID", "ringrun").text("DisplayName", "ringrun").close().open("Buckets");
  for (const BucketEntry& bucket : call.storage.buckets()) {
    if (!bucket.name.starts_with(call.parameter("prefix"))) continue;
    xml.open("Bucket").text("Name", bucket.name);
    xml.text("CreationDate", format_date(bucket.modified, DateStyle::xml)).close();
  }
  return xml_response(xml);
}

Response create_bucket(const Call& call) {
  call.storage.create_bucket(call.name.bucket);
  return {.headers = {{"location", '/' + call.name.bucket}}};
}

Response head_bucket(const Call& call) {
  call.storage.open_bucket(call.name.bucket);
  return {};
}

Response delete_bucket(const Call& call) {
  call.storage.delete_bucket(call.name.bucket);
  // Nothing could reach them any more.
  for (const UploadEntry& upload : MultipartUpload::list(call.storage, call.name.bucket)) {
    MultipartUpload(call.storage, {call.name.bucket, upload.key}, upload.id).remove();
  }
  return {.status = 204};
}

Response get_bucket_location(const Call& call) {
  call.storage.open_bucket(call.name.bucket);
  XmlWriter xml("LocationConstraint");
  return xml_response(xml);
}

Response get_bucket_versioning(const Call& call) {
  call.storage.open_bucket(call.name.bucket);
  XmlWriter xml("VersioningConfiguration");
  return xml_response(xml);
}

Response delete_objects(const Call& call) {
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
      const std::string_view version = object.child_value("VersionId");
      if (!version.empty() && version != "null") {
        throw S3Error(kNotImplemented, "this store keeps no versions");
      }
      call.storage.remove({call.name.bucket, key}, {.etags = object.child_value("ETag")});
      if (!is_quiet) xml.open("Deleted").text("Key", key).close();
    } catch (const S3Error& error) {
      xml.open("Error").text("Key", key).text("Code", error.code().name);
      xml.text("Message", error.what()).close();
    }
  }
  return xml_response(xml);
}

}  // namespace ringrun::detail::store
