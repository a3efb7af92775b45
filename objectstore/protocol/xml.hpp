#pragma once

#include <cstdint>
#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail::store {

// False for bad UTF-8 and for the control characters that XML 1.0 cannot represent.
bool fits_xml(std::string_view text);

// pugixml reads our XML but does not write it: it leaves a carriage return bare, which readers turn
// into a line feed, and so into another key. What does not fit XML is written as U+FFFD.
class XmlWriter {
 public:
  // The declaration is not part of the document, so that it can be sent ahead of a slow one.
  static constexpr std::string_view kDeclaration = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

  explicit XmlWriter(std::string_view root);
  XmlWriter& open(std::string_view name);
  XmlWriter& close();
  XmlWriter& text(std::string_view name, std::string_view value);
  XmlWriter& characters(std::string_view value);
  XmlWriter& number(std::string_view name, std::uint64_t value);
  XmlWriter& boolean(std::string_view name, bool value);
  std::string finish();

 private:
  std::string document_;
  std::vector<std::string> open_;
};

// The root element if `text` is well formed and has a root of this name; otherwise an empty node.
pugi::xml_node parse_xml(pugi::xml_document& document, std::string_view text, const char* root);

}  // namespace ringrun::detail::store
