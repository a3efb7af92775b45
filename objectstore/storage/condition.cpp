#include "objectstore/storage/condition.hpp"

#include <algorithm>

#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/storage/storage.hpp"

namespace ringrun::detail::store {

void WriteCondition::check(const StoredObject& object, const std::string& key) const {
  const auto require = [&key](bool holds, const char* otherwise) {
    if (!holds) throw S3Error(kPreconditionFailed, "the object {} {}", quote(key), otherwise);
  };
  require(!absent, "exists");
  if (etags) {
    require(etag_matches(*etags, object.etag()), "has another ETag");
  } else if (unmodified_since) {
    require(object.modified <= *unmodified_since, "has changed since that date");
  }
  if (modified) require(object.modified == *modified, "has another time of change");
  if (bytes) require(object.bytes == *bytes, "has another size");
}

std::string_view without_quotes(std::string_view etag) {
  etag = trim(etag);
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.size() >= 2 && etag.front() == '"' && etag.back() == '"') {
    etag = etag.substr(1, etag.size() - 2);
  }
  return etag;
}

bool etag_matches(std::string_view list, std::string_view etag) {
  const std::vector<std::string_view> items = split(list, ',');
  return list == "*" || std::any_of(items.begin(), items.end(), [etag](std::string_view item) {
           return without_quotes(item) == without_quotes(etag);
         });
}

}  // namespace ringrun::detail::store
