// Verifies a request's body against its signature, and removes aws-chunked framing.
#pragma once

#include <functional>
#include <optional>

#include "objectstore/protocol/digest.hpp"
#include "objectstore/server/authenticate.hpp"

namespace ringrun::detail::store {

// Data is passed on before it is verified, so nothing may act on it until finish() has returned.
class BodyDecoder {
 public:
  using Sink = std::function<void(std::string_view)>;

  BodyDecoder(Signature signature, const Headers& headers);
  void decode(std::string_view piece, const Sink& sink);
  // Returns the trailers.
  Headers finish();

 private:
  enum class Stage { plain, chunk_head, chunk_data, chunk_end, trailers };

  void take_line(std::string_view line);
  void begin_chunk(std::string_view head);
  void check_signature(const std::string& expected, std::string_view given);

  Signature signature_;
  Stage stage_ = Stage::plain;
  bool chunks_are_signed_ = false;
  std::optional<Digest> sha256_;  // of the body, or of the present chunk
  std::string line_;
  std::string chunk_signature_;
  std::uint64_t chunk_bytes_left_ = 0;
  int trailer_lines_ = 0;
  Headers trailers_;
};

// The length of the content, without framing. Throws if the request does not state it.
std::uint64_t stated_content_bytes(const Headers& headers);

}  // namespace ringrun::detail::store
