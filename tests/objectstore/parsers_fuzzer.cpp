// Every parser that the store has of its own. The input is a request: a target, header lines, an
// empty line and a body.
#include <cstdlib>

#include "objectstore/protocol/rdma.hpp"
#include "objectstore/server/body_decoder.hpp"
#include "objectstore/server/content_check.hpp"
#include "objectstore/storage/names.hpp"

using namespace ringrun::detail;
using namespace ringrun::detail::store;

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

template <typename Step>
void allowing_refusal(Step step) {
  try {
    step();
  } catch (const S3Error&) {
  }
}

void try_as_a_value(std::string_view text) {
  require(percent_decode(encode_component(text)) == text);
  if (const auto bytes = from_base64(text)) require(base64(*bytes) == text);
  if (const auto record = parse_record(text))
    require(parse_record(format_record(*record)) == record);
  parse_http_date(text);
  allowing_refusal([&] {
    const auto range = parse_range(text, 1000);
    require(!range || (range->offset < 1000 && range->bytes <= 1000 - range->offset));
  });
  allowing_refusal([&] {
    if (const auto token = parse_rdma_token(text)) require(format_rdma_token(*token) == text);
  });
  allowing_refusal([&] {
    for (const std::string& part : path_of({"bucket", std::string(text)})) {
      require(!part.empty() && part != "." && part != ".." &&
              part.find_first_of(std::string_view("/\0", 2)) == part.npos);
    }
  });

  pugi::xml_document document;
  parse_xml(document, text, "Delete");
  const std::string written = XmlWriter("Key").characters(text).finish();
  const pugi::xml_node key = parse_xml(document, written, "Key");
  require(key && fits_xml(written) && (!fits_xml(text) || key.child_value() == text));
}

void try_as_a_request(std::string_view text) {
  const std::string_view head = text.substr(0, text.find("\n\n"));
  const std::string_view body = text.substr(std::min(head.size() + 2, text.size()));
  const std::vector<std::string_view> lines = split(head, '\n');
  Request request{"PUT", std::string(lines[0])};
  for (const std::string_view line : std::span(lines).subspan(1)) {
    add_header(request.headers, line.substr(0, line.find(':')), line.substr(line.find(':') + 1));
  }
  allowing_refusal([&] {
    authenticate(request, parse_target(request.target), {"key", "never guessed"}, 1767225600);
    std::abort();
  });
  for (const char* hash :
       {"STREAMING-UNSIGNED-PAYLOAD-TRAILER", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"}) {
    allowing_refusal([&] {
      BodyDecoder decoder({Signer("", "", ""), "", hash}, request.headers);
      ContentCheck check(request.headers, false);
      const auto take = [&check](std::string_view data) { check.update(data); };
      decoder.decode(body.substr(0, body.size() / 2), take);
      decoder.decode(body.substr(body.size() / 2), take);
      check.finish(decoder.finish());
    });
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try_as_a_value(text);
  try_as_a_request(text);
  return 0;
}
