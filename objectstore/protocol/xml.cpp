#include "objectstore/protocol/xml.hpp"

#include "objectstore/protocol/http.hpp"

namespace ringrun::detail::store {
namespace {

std::size_t xml_character_bytes(std::string_view text) {
  const std::size_t bytes = utf8_character_bytes(text);
  const std::string_view c = text.substr(0, bytes);
  const bool is_control = bytes == 1 && c[0] < ' ' && c != "\t" && c != "\n" && c != "\r";
  return is_control || c == "\xef\xbf\xbe" || c == "\xef\xbf\xbf" ? 0 : bytes;
}

}  // namespace

bool fits_xml(std::string_view text) {
  while (const std::size_t bytes = xml_character_bytes(text)) text.remove_prefix(bytes);
  return text.empty();
}

XmlWriter::XmlWriter(std::string_view root) {
  open(root);
  // Clients look for an error's parts outside any namespace.
  if (root != "Error") {
    document_.insert(document_.size() - 1, " xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"");
  }
}

XmlWriter& XmlWriter::open(std::string_view name) {
  document_ += '<' + open_.emplace_back(name) + '>';
  return *this;
}

XmlWriter& XmlWriter::close() {
  document_ += "</" + open_.back() + '>';
  open_.pop_back();
  return *this;
}

XmlWriter& XmlWriter::characters(std::string_view value) {
  while (!value.empty()) {
    const std::size_t bytes = xml_character_bytes(value);
    switch (value[0]) {
      case '&': document_ += "&amp;"; break;
      case '<': document_ += "&lt;"; break;
      case '>': document_ += "&gt;"; break;
      case '\r': document_ += "&#13;"; break;
      default: document_ += bytes == 0 ? "\xef\xbf\xbd" : value.substr(0, bytes);
    }
    value.remove_prefix(bytes == 0 ? 1 : bytes);
  }
  return *this;
}

XmlWriter& XmlWriter::text(std::string_view name, std::string_view value) {
  return open(name).characters(value).close();
}

XmlWriter& XmlWriter::number(std::string_view name, std::uint64_t value) {
  return text(name, std::to_string(value));
}

XmlWriter& XmlWriter::boolean(std::string_view name, bool value) {
  return text(name, value ? "true" : "false");
}

std::string XmlWriter::finish() {
  while (!open_.empty()) close();
  return std::move(document_);
}

pugi::xml_node parse_xml(pugi::xml_document& document, std::string_view text, const char* root) {
  // pugixml would cut a text short at a NUL, and "a&#0;b" must not name the key "a".
  for (std::size_t at = text.find("&#"); at != text.npos; at = text.find("&#", at + 1)) {
    std::string_view digits = text.substr(at + 2, 16);
    digits = digits.substr(0, digits.find(';'));
    const auto code =
        digits.starts_with('x') ? parse_unsigned(digits.substr(1), 16) : parse_unsigned(digits);
    if (!code || *code == 0 || *code > 0x10ffff) return {};
  }
  // A key may be all blanks, and its line breaks are its own.
  constexpr unsigned kOptions =
      pugi::parse_cdata | pugi::parse_escapes | pugi::parse_ws_pcdata_single;
  if (!document.load_buffer(text.data(), text.size(), kOptions, pugi::encoding_utf8)) return {};
  return document.child(root);
}

}  // namespace ringrun::detail::store
