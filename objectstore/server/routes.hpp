#pragma once

#include "objectstore/server/operations.hpp"

namespace ringrun::detail::store {

struct S3Route {
  constexpr S3Route(BufferedOperation* operation, bool body = true)
      : buffered(operation), reads_body(body) {}
  constexpr S3Route(StreamedOperation* operation) : streamed(operation) {}

  BufferedOperation* buffered = nullptr;
  StreamedOperation* streamed = nullptr;
  bool reads_body = true;  // false for a copy, whose data comes from its source
};

// Throws NotImplemented for any unknown parameter or header. Otherwise `PUT key?acl` would replace
// the object with an ACL, and a request for encryption would store plain text.
S3Route find_route(const S3Call& call);

}  // namespace ringrun::detail::store
