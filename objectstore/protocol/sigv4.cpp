#include "objectstore/protocol/sigv4.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

std::string sha256_hex(std::string_view data) {
  return hex(digest_of(HashAlgorithm::sha256, data));
}

std::string canonical_headers(const Headers& headers) {
  std::string text;
  for (const auto& [name, value] : headers) {
    text += name + ':';
    for (const char c : trim(value)) {
      if (c != ' ' && c != '\t') {
        text += c;
      } else if (text.back() != ' ') {
        text += ' ';
      }
    }
    text += '\n';
  }
  return text;
}

}  // namespace

Credentials credentials_from_environment() {
  const auto required = [](const std::string& name) {
    const char* value = std::getenv(name.c_str());
    // A key that was read from a file often ends in a line break.
    const std::string_view key = trim(value == nullptr ? "" : value);
    if (key.empty()) {
      throw Error(Fault::invalid_argument, name + " is not set",
                  "export the same AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for the server "
                  "and its clients");
    }
    return std::string(key);
  };
  return {required("AWS_ACCESS_KEY_ID"), required("AWS_SECRET_ACCESS_KEY")};
}

std::string canonical_query(const Query& query) {
  Query encoded;  // the order is that of the encoded names
  for (const auto& [name, value] : query) encoded[encode_component(name)] = encode_component(value);
  std::vector<std::string> pairs;
  for (const auto& [name, value] : encoded) pairs.push_back(fmt::format("{}={}", name, value));
  return fmt::format("{}", fmt::join(pairs, "&"));
}

std::string signed_header_names(const Headers& signed_headers) {
  std::string names;
  for (const auto& header : signed_headers) names += (names.empty() ? "" : ";") + header.first;
  return names;
}

std::string canonical_request(std::string_view method, std::string_view encoded_path,
                              const Query& query, const Headers& signed_headers,
                              std::string_view payload_hash) {
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", method, encoded_path, canonical_query(query),
                     canonical_headers(signed_headers), signed_header_names(signed_headers),
                     payload_hash);
}

Signer::Signer(std::string_view secret_key, std::string_view amz_date, std::string_view region)
    : amz_date_(amz_date),
      scope_(fmt::format("{}/{}/s3/aws4_request", amz_date.substr(0, 8), region)),
      key_("AWS4" + std::string(secret_key)) {
  for (const std::string_view step : split(scope_, '/')) key_ = hmac_sha256(key_, step);
}

std::string Signer::sign_request(std::string_view canonical) const {
  return sign("", sha256_hex(canonical));
}

std::string Signer::sign_chunk(std::string_view previous, std::string_view chunk_sha256) const {
  return sign("-PAYLOAD", fmt::format("{}\n{}\n{}", previous, sha256_hex(""), hex(chunk_sha256)));
}

std::string Signer::sign_trailers(std::string_view previous, const Headers& trailers) const {
  return sign("-TRAILER", fmt::format("{}\n{}", previous, sha256_hex(canonical_headers(trailers))));
}

std::string Signer::sign(std::string_view suffix, const std::string& last_lines) const {
  return hex(hmac_sha256(key_, fmt::format("{}{}\n{}\n{}\n{}", kSigningAlgorithm, suffix, amz_date_,
                                           scope_, last_lines)));
}

void sign_headers(const Credentials& credentials, std::string_view region, std::time_t now,
                  std::string_view method, std::string_view encoded_path, const Query& query,
                  Headers& headers) {
  const std::string& date = headers["x-amz-date"] = format_date(now, DateStyle::amz);
  const Signer signer(credentials.secret_key, date, region);
  const std::string signature = signer.sign_request(canonical_request(
      method, encoded_path, query, headers, field_or_empty(headers, kPayloadHashHeader)));
  const std::string names = signed_header_names(headers);
  headers["authorization"] =
      fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", kSigningAlgorithm,
                  credentials.access_key, signer.scope(), names, signature);
}

}  // namespace ringrun::detail::store
