#pragma once

#include "objectstore/server/operations.hpp"

namespace ringrun::detail::store {

// One of `whole` and `streamed` is set.
struct S3Route {
  BufferedOperation* whole = nullptr;
  StreamedOperation* streamed = nullptr;
  bool reads_body = true;  // false for a copy, whose data comes from its source
};

// Throws NotImplemented rather than guess: `PUT key?acl` must not replace the object with an ACL,
// nor a request for encryption store plain text.
S3Route find_route(const S3Call& call);

}  // namespace ringrun::detail::store
