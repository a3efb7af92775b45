// S3's errors, as the server sends them.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>

#include "base/text.hpp"
#include "objectstore/protocol/http.hpp"

namespace ringrun::detail::store {

struct ErrorCode {
  int status;
  const char* name;
};

inline constexpr ErrorCode kAclNotSupported{400, "AccessControlListNotSupported"};
inline constexpr ErrorCode kAuthorizationMalformed{400, "AuthorizationHeaderMalformed"};
inline constexpr ErrorCode kAuthorizationQueryError{400, "AuthorizationQueryParametersError"};
inline constexpr ErrorCode kBadDigest{400, "BadDigest"};
inline constexpr ErrorCode kContentSha256Mismatch{400, "XAmzContentSHA256Mismatch"};
inline constexpr ErrorCode kEntityTooLarge{400, "EntityTooLarge"};
inline constexpr ErrorCode kEntityTooSmall{400, "EntityTooSmall"};
inline constexpr ErrorCode kHeadersTooLarge{400, "RequestHeaderSectionTooLarge"};
inline constexpr ErrorCode kIncompleteBody{400, "IncompleteBody"};
inline constexpr ErrorCode kInvalidArgument{400, "InvalidArgument"};
inline constexpr ErrorCode kInvalidBucketName{400, "InvalidBucketName"};
inline constexpr ErrorCode kInvalidDigest{400, "InvalidDigest"};
inline constexpr ErrorCode kInvalidPart{400, "InvalidPart"};
inline constexpr ErrorCode kInvalidPartOrder{400, "InvalidPartOrder"};
inline constexpr ErrorCode kInvalidRequest{400, "InvalidRequest"};
inline constexpr ErrorCode kInvalidStorageClass{400, "InvalidStorageClass"};
inline constexpr ErrorCode kInvalidUri{400, "InvalidURI"};
inline constexpr ErrorCode kKeyTooLong{400, "KeyTooLongError"};
inline constexpr ErrorCode kMalformedXml{400, "MalformedXML"};
inline constexpr ErrorCode kMetadataTooLarge{400, "MetadataTooLarge"};
inline constexpr ErrorCode kAccessDenied{403, "AccessDenied"};
inline constexpr ErrorCode kInvalidAccessKeyId{403, "InvalidAccessKeyId"};
inline constexpr ErrorCode kSignatureDoesNotMatch{403, "SignatureDoesNotMatch"};
inline constexpr ErrorCode kTimeTooSkewed{403, "RequestTimeTooSkewed"};
inline constexpr ErrorCode kNoSuchBucket{404, "NoSuchBucket"};
inline constexpr ErrorCode kNoSuchKey{404, "NoSuchKey"};
inline constexpr ErrorCode kNoSuchUpload{404, "NoSuchUpload"};
inline constexpr ErrorCode kBucketAlreadyExists{409, "BucketAlreadyExists"};
inline constexpr ErrorCode kBucketNotEmpty{409, "BucketNotEmpty"};
inline constexpr ErrorCode kKeyConflict{409, "KeyConflict"};  // ours: a file against a folder
inline constexpr ErrorCode kOperationAborted{409, "OperationAborted"};
inline constexpr ErrorCode kMissingContentLength{411, "MissingContentLength"};
inline constexpr ErrorCode kPreconditionFailed{412, "PreconditionFailed"};
inline constexpr ErrorCode kInvalidPartNumber{416, "InvalidPartNumber"};
inline constexpr ErrorCode kInvalidRange{416, "InvalidRange"};
inline constexpr ErrorCode kInternalError{500, "InternalError"};
inline constexpr ErrorCode kRdmaFailed{500, "RdmaTransferFailed"};  // ours
inline constexpr ErrorCode kNotImplemented{501, "NotImplemented"};
inline constexpr ErrorCode kSlowDown{503, "SlowDown"};
inline constexpr ErrorCode kInsufficientStorage{507, "InsufficientStorage"};

class S3Error : public std::runtime_error {
 public:
  S3Error(ErrorCode code, const std::string& message, Headers headers = {})
      : std::runtime_error(message), code_(code), headers_(std::move(headers)) {}
  template <typename First, typename... Rest>
  S3Error(ErrorCode code, fmt::format_string<const First&, const Rest&...> format,
          const First& first, const Rest&... rest)
      : S3Error(code, fmt::format(format, first, rest...)) {}

  ErrorCode code() const noexcept { return code_; }
  bool is(ErrorCode code) const noexcept { return std::string_view(code_.name) == code.name; }
  const Headers& headers() const noexcept { return headers_; }

 private:
  ErrorCode code_;
  Headers headers_;
};

[[noreturn]] inline void refuse_feature(const std::string& feature) {
  throw S3Error(kNotImplemented, "this store does not implement " + feature);
}

}  // namespace ringrun::detail::store
