#include "objectstore/server/body_decoder.hpp"

#include "base/text.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::size_t kMostFramingLineBytes = 256;
constexpr int kMostTrailerLines = 8;

[[noreturn]] void refuse_framing(const std::string& problem) {
  throw S3Error(kIncompleteBody, "the aws-chunked body is malformed: " + problem);
}

}  // namespace

BodyDecoder::BodyDecoder(Signature signature, const Headers& headers)
    : signature_(std::move(signature)) {
  const std::string& hash = signature_.payload_hash;
  chunks_are_signed_ = hash == "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" ||
                       hash == "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER";
  if (chunks_are_signed_ || hash == "STREAMING-UNSIGNED-PAYLOAD-TRAILER") {
    stage_ = Stage::chunk_head;
  } else if (field_or_empty(headers, "content-encoding").find("aws-chunked") != std::string::npos) {
    throw S3Error(kInvalidRequest, "aws-chunked needs a STREAMING x-amz-content-sha256");
  } else if (hash.size() == 64 && from_hex(hash)) {
    sha256_.emplace(HashAlgorithm::sha256);
  } else if (hash != kUnsignedPayload) {
    throw S3Error(kInvalidArgument, "x-amz-content-sha256 cannot be " + quote(hash));
  }
}

void BodyDecoder::decode(std::string_view piece, const Sink& sink) {
  while (!piece.empty()) {
    if (stage_ == Stage::plain || stage_ == Stage::chunk_data) {
      const std::string_view data =
          stage_ == Stage::plain ? piece : piece.substr(0, chunk_bytes_left_);
      if (sha256_) sha256_->update(data);
      sink(data);
      piece.remove_prefix(data.size());
      if (stage_ == Stage::plain) return;
      chunk_bytes_left_ -= data.size();
      if (chunk_bytes_left_ == 0) stage_ = Stage::chunk_end;
      continue;
    }
    const std::size_t end = piece.find('\n');
    line_ += piece.substr(0, end);
    if (line_.size() > kMostFramingLineBytes) refuse_framing("a line is too long");
    if (end == std::string_view::npos) return;
    piece.remove_prefix(end + 1);
    if (line_.ends_with('\r')) line_.pop_back();
    take_line(std::exchange(line_, {}));
  }
}

void BodyDecoder::take_line(std::string_view line) {
  if (stage_ == Stage::chunk_head) {
    begin_chunk(line);
    if (chunk_bytes_left_ > 0) return;
    stage_ = Stage::trailers;
  } else if (stage_ == Stage::chunk_end) {
    if (!line.empty()) refuse_framing("a chunk is longer than it said");
    stage_ = Stage::chunk_head;
  } else {
    if (++trailer_lines_ > kMostTrailerLines) refuse_framing("it has too many trailers");
    if (line.empty()) return;
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) refuse_framing("data follows its last chunk");
    return add_header(trailers_, line.substr(0, colon), line.substr(colon + 1));
  }
  if (sha256_) {
    check_signature(signature_.signer.sign_chunk(signature_.value, sha256_->finish()),
                    chunk_signature_);
  }
}

void BodyDecoder::begin_chunk(std::string_view head) {
  constexpr std::string_view kExtension = ";chunk-signature=";
  const std::string_view digits = head.substr(0, head.find(';'));
  const auto bytes = parse_unsigned(digits, 16);
  if (!bytes) refuse_framing(quote(digits) + " is not a chunk's size");
  chunk_bytes_left_ = *bytes;
  stage_ = Stage::chunk_data;
  if (!chunks_are_signed_) return;
  if (!head.substr(digits.size()).starts_with(kExtension)) refuse_framing("a chunk is not signed");
  chunk_signature_ = head.substr(digits.size() + kExtension.size());
  sha256_.emplace(HashAlgorithm::sha256);
}

void BodyDecoder::check_signature(const std::string& expected, std::string_view given) {
  if (!equal_in_constant_time(expected, given)) {
    throw S3Error(kSignatureDoesNotMatch, "the signature of a piece of the body is wrong");
  }
  signature_.value = expected;
}

Headers BodyDecoder::finish() {
  if (stage_ == Stage::plain) {
    if (sha256_ && sha256_->finish() != from_hex(signature_.payload_hash)) {
      throw S3Error(kContentSha256Mismatch, "the body does not have the SHA-256 that was signed");
    }
    return {};
  }
  if (stage_ != Stage::trailers || !line_.empty()) refuse_framing("it ends early");
  if (chunks_are_signed_ && !trailers_.empty()) {
    const std::string given = trailers_["x-amz-trailer-signature"];
    trailers_.erase("x-amz-trailer-signature");
    check_signature(signature_.signer.sign_trailers(signature_.value, trailers_), given);
  }
  return std::move(trailers_);
}

std::uint64_t stated_content_bytes(const Headers& headers) {
  const std::string name = field_or_empty(headers, kPayloadHashHeader).starts_with("STREAMING-")
                               ? "x-amz-decoded-content-length"
                               : "content-length";
  const auto bytes = parse_unsigned(field_or_empty(headers, name));
  if (!bytes) throw S3Error(kMissingContentLength, "the request needs a {} header", name);
  return *bytes;
}

}  // namespace ringrun::detail::store
