// One request and its response, apart from any HTTP library.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "objectstore/protocol/http.hpp"
#include "objectstore/protocol/s3_error.hpp"
#include "objectstore/protocol/xml.hpp"

namespace ringrun::detail::store {

struct Request {
  std::string method;
  std::string target;  // as it was sent
  Headers headers;
  std::string local_address;  // numeric
  std::string peer_address;
};

// The body is `text`, or a range of `file`, or the XML that `slow_xml` returns.
struct Response {
  int status = 200;
  Headers headers;
  std::string text;
  Descriptor file;
  ByteRange range;
  // Work that may outlast a client's timeout. As in S3, the status is sent at once and blanks keep
  // the connection alive. What it throws becomes an <Error> document.
  std::function<std::string()> slow_xml;
};

Response xml_response(const std::string& document);
inline Response xml_response(XmlWriter& xml) { return xml_response(xml.finish()); }
std::string error_xml(const S3Error& error);
Response error_response(const S3Error& error);
// Inside a catch block: the exception as an S3Error.
S3Error current_error();

// Handles a request whose head was accepted. If it is destroyed before finish(), nothing changes.
class RequestHandler {
 public:
  virtual ~RequestHandler() = default;
  virtual void take_body(std::string_view piece) = 0;
  virtual Response finish(const Headers& trailers) = 0;
};

}  // namespace ringrun::detail::store
