// What must hold of the present object for a write or a delete to go ahead.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace ringrun::detail::store {

struct StoredObject;

struct WriteCondition {
  bool absent = false;
  std::optional<std::string> etags;  // as in If-Match
  std::optional<std::time_t> unmodified_since;
  std::optional<std::time_t> modified;
  std::optional<std::uint64_t> bytes;

  // Whether it asks more of the object than that it is absent.
  bool examines_object() const { return etags || unmodified_since || modified || bytes; }
  // Throws PreconditionFailed.
  void check(const StoredObject& object, const std::string& key) const;
};

std::string_view without_quotes(std::string_view etag);
// `list` is as in If-Match: "*", or ETags between commas, whose quotes may be missing.
bool etag_matches(std::string_view list, std::string_view etag);

}  // namespace ringrun::detail::store
