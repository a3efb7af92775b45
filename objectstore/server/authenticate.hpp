#pragma once

#include <string>

#include "objectstore/protocol/sigv4.hpp"
#include "objectstore/server/exchange.hpp"

namespace ringrun::detail::store {

// What a valid signature says about the body that is still to come.
struct Signature {
  Signer signer;
  std::string value;
  std::string payload_hash;
};

// Checks a signature in the Authorization header or in a presigned URL. Throws S3Error.
Signature authenticate(const Request& request, const Target& target, const Credentials& credentials,
                       std::time_t now);

}  // namespace ringrun::detail::store
