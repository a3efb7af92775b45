// Finds a request's bucket: in its path (path-style), or in its Host (virtual-hosted).
#pragma once

#include <string>
#include <vector>

#include "objectstore/server/exchange.hpp"
#include "objectstore/storage/storage.hpp"

namespace ringrun::detail::store {

// Whether the text has only what a host's name can have, and so no scheme or port.
bool is_host_name(std::string_view text);

class Addressing {
 public:
  // The server goes by these names, as well as by localhost and its host's name.
  explicit Addressing(std::vector<std::string> domains);

  // `path` is decoded. Throws S3Error where the request can be read in both styles.
  ObjectName name_in(const Request& request, const std::string& path, const Storage& storage) const;

 private:
  // Empty for path-style.
  std::string bucket_in_host(const Request& request, const Storage& storage) const;

  std::vector<std::string> domains_;  // in lower case
};

}  // namespace ringrun::detail::store
