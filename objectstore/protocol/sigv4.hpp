// AWS Signature Version 4, for both ends.
#pragma once

#include <string>
#include <string_view>

#include "objectstore/protocol/http.hpp"

namespace ringrun::detail::store {

inline constexpr std::string_view kSigningAlgorithm = "AWS4-HMAC-SHA256";
inline constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";
inline constexpr std::string_view kPayloadHashHeader = "x-amz-content-sha256";

struct Credentials {
  std::string access_key;
  std::string secret_key;
};
// From AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Throws if either is unset or empty.
Credentials credentials_from_environment();

std::string canonical_query(const Query& query);
std::string signed_header_names(const Headers& signed_headers);
std::string canonical_request(std::string_view method, std::string_view encoded_path,
                              const Query& query, const Headers& signed_headers,
                              std::string_view payload_hash);

// Makes the signatures of one request, all in hex.
class Signer {
 public:
  Signer(std::string_view secret_key, std::string_view amz_date, std::string_view region);

  const std::string& scope() const { return scope_; }
  std::string sign_request(std::string_view canonical) const;
  // Each piece of a streamed body is chained to the signature before it.
  std::string sign_chunk(std::string_view previous, std::string_view chunk_sha256) const;
  std::string sign_trailers(std::string_view previous, const Headers& trailers) const;

 private:
  std::string sign(std::string_view suffix, const std::string& last_lines) const;

  std::string amz_date_;
  std::string scope_;
  std::string key_;
};

// Adds x-amz-date and an Authorization that covers all of `headers`.
void sign_headers(const Credentials& credentials, std::string_view region, std::time_t now,
                  std::string_view method, std::string_view encoded_path, const Query& query,
                  Headers& headers);

}  // namespace ringrun::detail::store
