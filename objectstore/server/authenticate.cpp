#include "objectstore/server/authenticate.hpp"

#include "base/text.hpp"
#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::time_t kMostSkewSeconds = 15 * 60;
constexpr std::uint64_t kLongestPresignSeconds = 7 * 24 * 3600;

// The fields of a signature, from the Authorization header or from a presigned URL.
struct AuthFields {
  ErrorCode malformed;
  std::string_view credential;
  std::string_view signed_headers;
  std::string_view signature;
  std::string_view date;
  std::string_view payload_hash;
  std::optional<std::time_t> lifetime_seconds;  // of a presigned URL
};

[[noreturn]] void refuse_old_signature() {
  throw S3Error(kInvalidRequest,
                "only AWS4-HMAC-SHA256 signatures are accepted; set signature_version to s3v4");
}

AuthFields auth_in_header(const Request& request, std::string_view header) {
  if (!header.starts_with(std::string(kSigningAlgorithm) + ' ')) refuse_old_signature();
  AuthFields auth{kAuthorizationMalformed};
  for (std::string_view field : split(header.substr(kSigningAlgorithm.size()), ',')) {
    field = trim(field);
    const std::string_view value = field.substr(field.find('=') + 1);
    if (field.starts_with("Credential=")) auth.credential = value;
    if (field.starts_with("SignedHeaders=")) auth.signed_headers = value;
    if (field.starts_with("Signature=")) auth.signature = value;
  }
  auth.date = field_or_empty(request.headers, "x-amz-date");
  auth.payload_hash = field_or_empty(request.headers, kPayloadHashHeader);
  if (auth.payload_hash.empty()) {
    throw S3Error(kInvalidRequest,
                  "x-amz-content-sha256 is missing; give the body's hash or UNSIGNED-PAYLOAD");
  }
  return auth;
}

AuthFields auth_in_query(const Request& request, const Query& query) {
  if (field_or_empty(query, "X-Amz-Algorithm") != kSigningAlgorithm) refuse_old_signature();
  const auto lifetime = parse_unsigned(field_or_empty(query, "X-Amz-Expires"));
  if (!lifetime || *lifetime > kLongestPresignSeconds) {
    throw S3Error(kAuthorizationQueryError, "X-Amz-Expires must be at most 604800 seconds");
  }
  return {kAuthorizationQueryError,
          field_or_empty(query, "X-Amz-Credential"),
          field_or_empty(query, "X-Amz-SignedHeaders"),
          field_or_empty(query, "X-Amz-Signature"),
          field_or_empty(query, "X-Amz-Date"),
          find_field(request.headers, kPayloadHashHeader).value_or(kUnsignedPayload),
          static_cast<std::time_t>(*lifetime)};
}

AuthFields find_auth(const Request& request, const Query& query) {
  const auto header = find_field(request.headers, "authorization");
  const bool presigned = query.contains("X-Amz-Algorithm") || query.contains("AWSAccessKeyId");
  if (header && presigned) {
    throw S3Error(kInvalidArgument, "sign in the Authorization header or in the URL, not in both");
  }
  if (header) return auth_in_header(request, *header);
  if (presigned) return auth_in_query(request, query);
  throw S3Error(kAccessDenied, "the request is not signed");
}

void check_time(const AuthFields& auth, std::time_t now) {
  const auto signed_at = parse_amz_date(auth.date);
  if (!signed_at) throw S3Error(kAccessDenied, "x-amz-date is missing, or is not a date");
  if (auth.lifetime_seconds && now > *signed_at + *auth.lifetime_seconds) {
    throw S3Error(kAccessDenied, "the presigned URL has expired");
  }
  if (*signed_at > now + kMostSkewSeconds ||
      (!auth.lifetime_seconds && *signed_at < now - kMostSkewSeconds)) {
    throw S3Error(kTimeTooSkewed,
                  "the request is dated {} and the server's time is {}; set both clocks", auth.date,
                  format_date(now, DateStyle::amz));
  }
}

// Any region will do: there is only one store.
std::string_view check_credential(const AuthFields& auth, const Credentials& credentials) {
  const std::vector<std::string_view> parts = split(auth.credential, '/');
  const auto scope = std::span(parts).last(std::min<std::size_t>(parts.size(), 4));
  if (parts.size() < 5 || scope[0] != auth.date.substr(0, 8) || scope[2] != "s3" ||
      scope[3] != "aws4_request" || auth.signed_headers.empty() || auth.signature.empty()) {
    throw S3Error(auth.malformed,
                  "a signature needs Credential=KEY/DATE/REGION/s3/aws4_request, SignedHeaders "
                  "and Signature");
  }
  const std::string_view key(auth.credential.data(), scope[0].data() - 1);
  if (!equal_in_constant_time(key, credentials.access_key)) {
    throw S3Error(kInvalidAccessKeyId, "the server does not know this access key");
  }
  return scope[1];
}

Headers collect_signed_headers(const AuthFields& auth, const Headers& headers) {
  Headers covered;
  for (const std::string_view name : split(auth.signed_headers, ';')) {
    covered.emplace(name, field_or_empty(headers, name));
  }
  if (!covered.contains("host")) throw S3Error(kAccessDenied, "the Host header is not signed");
  // Otherwise a presigned PUT could be made to copy any object, or to start an RDMA transfer.
  for (const auto& [name, value] : headers) {
    if (name.starts_with("x-amz-") && name != kPayloadHashHeader && !covered.contains(name)) {
      throw S3Error(kAccessDenied, "the header {} is not signed", quote(name));
    }
  }
  return covered;
}

}  // namespace

Signature authenticate(const Request& request, const Target& target, const Credentials& credentials,
                       std::time_t now) {
  const AuthFields auth = find_auth(request, target.query);
  check_time(auth, now);
  Signer signer(credentials.secret_key, auth.date, check_credential(auth, credentials));
  const Headers covered = collect_signed_headers(auth, request.headers);
  Query query = target.query;
  if (auth.lifetime_seconds) query.erase("X-Amz-Signature");

  // Some clients sign the path as they sent it. Both spellings decode to the same key.
  for (const std::string& path : {encode_path(target.path), target.raw_path}) {
    const std::string expected = signer.sign_request(
        canonical_request(request.method, path, query, covered, auth.payload_hash));
    if (equal_in_constant_time(expected, auth.signature)) {
      return {std::move(signer), expected, std::string(auth.payload_hash)};
    }
  }
  throw S3Error(kSignatureDoesNotMatch, "the signature is wrong; check the secret key");
}

}  // namespace ringrun::detail::store
