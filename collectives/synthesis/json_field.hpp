// A value in a JSON file that knows its place, for messages such as "t.json: links[3].to ...".
#pragma once

#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail::synthesis {

// Whatever does not fit throws Fault::invalid_argument. Numbers may be written in quotes.
class JsonField {
 public:
  static JsonField parse(std::string_view text, const std::string& file);

  [[noreturn]] void refuse(const std::string& what, std::string_view remedy = {}) const;

  void allow_keys(std::initializer_list<std::string_view> keys) const;
  std::optional<JsonField> find(const char* key) const;
  JsonField at(const char* key) const;
  std::vector<JsonField> items() const;

  bool is_text() const;
  std::string text() const;
  double number(double least, double most) const;
  int integer(int least, int most) const;
  bool flag(const char* key) const;  // false if the key is absent

 private:
  struct Document;

  JsonField(std::shared_ptr<const Document> document, const nlohmann::json& value, std::string path)
      : document_(std::move(document)), value_(&value), path_(std::move(path)) {}

  std::optional<double> as_number() const;
  [[noreturn]] void refuse_value(const std::string& wanted) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace ringrun::detail::synthesis
