// All reading of JSON: JsonField for users' files, and parse_json_message() for what peers send.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail {

inline constexpr std::size_t kMostJsonDepth = 16;

// Gives neither an object nor an array unless `text` is strict JSON within kMostJsonDepth.
// `Json` is nlohmann::json or nlohmann::ordered_json.
template <typename Json>
Json parse_json_message(std::string_view text);

// A value in a file that knows its place, for messages such as "t.json:4: links[3].to is ...".
// A file may have comments, and numbers in quotes. What does not fit throws
// Fault::invalid_argument.
class JsonField {
 public:
  enum class Kind : std::uint8_t { null, boolean, number, text, list, object };

  static JsonField parse(std::string_view bytes, const std::string& file);

  Kind kind() const;
  std::string key() const;    // in its object
  std::string path() const;   // "links[3].to"; empty for the whole file
  std::string place() const;  // "t.json:4"
  [[noreturn]] void refuse(std::string_view what, std::string_view remedy = {}) const;
  [[noreturn]] void refuse_value(std::string_view remedy) const;
  void refuse_repeated_keys() const;  // at any depth; where they are allowed, the last one counts

  void allow_keys(std::initializer_list<std::string_view> keys) const;
  std::optional<JsonField> find(std::string_view key) const;
  JsonField at(std::string_view key) const;
  std::vector<JsonField> members() const;  // of an object
  std::vector<JsonField> items() const;    // of a list

  bool is_text() const { return kind() == Kind::text; }
  std::string text() const;
  std::string spelling() const;  // of a string, a number or a boolean, as it was typed
  double number(double least, double most) const;
  int integer(int least, int most) const;
  bool flag(std::string_view key) const;  // false if the key is absent

 private:
  class Document;

  JsonField(std::shared_ptr<const Document> document, std::uint32_t index)
      : document_(std::move(document)), index_(index) {}

  std::vector<JsonField> children() const;
  std::optional<double> as_number() const;

  std::shared_ptr<const Document> document_;
  std::uint32_t index_;
};

}  // namespace ringrun::detail
