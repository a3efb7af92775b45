#include "collectives/synthesis/json_field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail::synthesis {
namespace {

using nlohmann::json;

// A first pass, for what the tree would hide (a repeated key) or make costly (deep nesting).
class SyntaxCheck final : public json::json_sax_t {
 public:
  std::string problem;

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(std::size_t) override { return enter(); }
  bool start_array(std::size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) problem = "an object repeats the key " + quote(name);
    return problem.empty();
  }

  bool parse_error(std::size_t, const std::string&, const json::exception& error) override {
    const std::string_view what = error.what();
    problem = what.substr(what.find(' ') + 1, 200);  // after "[json.exception....]"
    return false;
  }

 private:
  bool enter() {
    keys_.emplace_back();
    if (keys_.size() > 16) problem = "values are nested too deeply";
    return problem.empty();
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

}  // namespace

struct JsonField::Document {
  std::string file;
  json root;
};

JsonField JsonField::parse(std::string_view text, const std::string& file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw Error(Fault::invalid_argument, file + " is in UTF-16", "save it as UTF-8");
  }
  constexpr bool kSkipComments = true;
  SyntaxCheck check;
  if (!json::sax_parse(text, &check, json::input_format_t::json, true, kSkipComments)) {
    throw Error(Fault::invalid_argument, fmt::format("{}: {}", file, check.problem));
  }
  auto document = std::make_shared<Document>();
  document->file = file;
  document->root = json::parse(text, nullptr, true, kSkipComments);
  return {document, document->root, ""};
}

void JsonField::refuse(const std::string& what, std::string_view remedy) const {
  throw Error(Fault::invalid_argument,
              fmt::format("{}{} {}", document_->file, path_.empty() ? "" : ": " + path_, what),
              remedy);
}

void JsonField::refuse_value(const std::string& wanted) const {
  if (value_->is_structured()) refuse(value_->is_array() ? "is a list" : "is an object", wanted);
  refuse("is " + (is_text() ? quote(text()) : value_->dump()), wanted);
}

void JsonField::allow_keys(std::initializer_list<std::string_view> keys) const {
  if (!value_->is_object()) refuse_value("give an object");
  for (const auto& item : value_->items()) {
    if (std::ranges::count(keys, item.key()) > 0) continue;
    std::string known;
    for (const std::string_view key : keys) known.append(known.empty() ? "" : ", ").append(key);
    refuse("has the unknown key " + quote(item.key()), "the keys here are " + known);
  }
}

std::optional<JsonField> JsonField::find(const char* key) const {
  if (!value_->is_object()) refuse_value("give an object");
  const auto found = value_->find(key);
  if (found == value_->end()) return std::nullopt;
  return JsonField(document_, *found, path_.empty() ? key : path_ + "." + key);
}

JsonField JsonField::at(const char* key) const {
  std::optional<JsonField> found = find(key);
  if (!found) refuse(fmt::format("lacks the key {}", quote(key)));
  return std::move(*found);
}

std::vector<JsonField> JsonField::items() const {
  if (!value_->is_array()) refuse_value("give a list");
  std::vector<JsonField> fields;
  for (const json& item : *value_) {
    fields.push_back({document_, item, fmt::format("{}[{}]", path_, fields.size())});
  }
  return fields;
}

bool JsonField::is_text() const { return value_->is_string(); }

std::string JsonField::text() const {
  if (!is_text()) refuse("is not a name", "put it in quotes");
  return value_->get<std::string>();
}

std::optional<double> JsonField::as_number() const {
  if (value_->is_number()) return value_->get<double>();
  if (!is_text()) return std::nullopt;
  const std::string_view digits = trim(value_->get_ref<const std::string&>());
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

double JsonField::number(double least, double most) const {
  const std::optional<double> value = as_number();
  if (value && *value >= least && *value <= most) return *value;
  refuse_value(fmt::format("give a number from {} to {}", json(least).dump(), json(most).dump()));
}

int JsonField::integer(int least, int most) const {
  const std::optional<double> value = as_number();
  if (value && *value >= least && *value <= most && *value == std::floor(*value))
    return int(*value);
  refuse_value(fmt::format("give a whole number from {} to {}", least, most));
}

bool JsonField::flag(const char* key) const {
  const std::optional<JsonField> field = find(key);
  if (field && !field->value_->is_boolean()) field->refuse_value("give true or false");
  return field && field->value_->get<bool>();
}

}  // namespace ringrun::detail::synthesis
