#include "objectstore/server/exchange.hpp"

namespace ringrun::detail::store {

Response xml_response(const std::string& document) {
  return {.headers = {{"content-type", "application/xml"}},
          .text = std::string(XmlWriter::kDeclaration) + document};
}

std::string error_xml(const S3Error& error) {
  return XmlWriter("Error").text("Code", error.code().name).text("Message", error.what()).finish();
}

Response error_response(const S3Error& error) {
  Response response = xml_response(error_xml(error));
  response.status = error.code().status;
  response.headers.insert(error.headers().begin(), error.headers().end());
  return response;
}

S3Error current_error() {
  try {
    throw;
  } catch (const S3Error& error) {
    return error;
  } catch (const std::exception& error) {
    return {kInternalError, error.what()};
  }
}

}  // namespace ringrun::detail::store
