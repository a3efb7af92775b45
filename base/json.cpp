#include "base/json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace ringrun::detail {

// Values are copied and freed recursively, and an ordered object finds its keys by search. So a
// first pass keeps a peer from costing the stack or quadratic time.
template <typename Json>
Json parse_json_message(std::string_view text) {
  constexpr int kMostKeys = 256;
  std::vector<int> keys_at_depth{0};
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string) {
      if (letter == '\\') ++at;
      in_string = letter != '"';
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == '{' || letter == '[') {
      keys_at_depth.push_back(0);
    } else if (letter == '}' || letter == ']') {
      keys_at_depth.pop_back();
    } else if (letter == ':' && std::is_same_v<Json, nlohmann::ordered_json> &&
               ++keys_at_depth.back() > kMostKeys) {
      return {};
    }
    if (keys_at_depth.empty() || keys_at_depth.size() > kMostJsonDepth + 1) return {};
  }
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}
template nlohmann::json parse_json_message(std::string_view);
template nlohmann::ordered_json parse_json_message(std::string_view);

// A file's values in the order of the text. The library's own tree would lose their lines, their
// spelling and repeated keys.
class JsonField::Document final : public nlohmann::json::json_sax_t {
 public:
  struct Node {
    Kind kind = Kind::null;
    std::uint32_t offset_bytes = 0;  // in the file, just after its first token
    std::uint32_t parent = 0;
    std::uint32_t end = 0;  // the index after its last descendant
    // In `words_`, where its key comes just before its spelling.
    std::uint32_t key_start = 0, spelling_start = 0, spelling_end = 0;
  };

  Document(std::string text, std::string file) : file_(std::move(file)), text_(std::move(text)) {
    blank_comments(text_, file_);
    stream_.str(text_);
    nlohmann::json::sax_parse(stream_, this);
  }

  const std::vector<Node>& nodes() const { return nodes_; }
  std::string_view key_of(std::uint32_t index) const {
    return words(nodes_[index].key_start, nodes_[index].spelling_start);
  }
  std::string_view spelling_of(std::uint32_t index) const {
    return words(nodes_[index].spelling_start, nodes_[index].spelling_end);
  }
  // The parser may have read a blank past a token.
  std::string place_before(std::size_t offset_bytes) const {
    const std::string_view seen = std::string_view(text_).substr(0, offset_bytes);
    return place_in(seen, seen.find_last_not_of(" \t\n") + 1, file_);
  }

  bool null() override { return add(Kind::null, "null"); }
  bool boolean(bool value) override { return add(Kind::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override {
    return add(Kind::number, fmt::to_string(value));
  }
  bool number_unsigned(std::uint64_t value) override {
    return add(Kind::number, fmt::to_string(value));
  }
  bool number_float(double, const std::string& typed) override { return add(Kind::number, typed); }
  bool string(std::string& value) override { return add(Kind::text, value); }
  bool binary(binary_t&) override { return false; }  // only binary formats have it
  bool start_object(std::size_t) override { return open(Kind::object); }
  bool start_array(std::size_t) override { return open(Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    words_ += name;
    return true;
  }

  bool parse_error(std::size_t, const std::string& token,
                   const nlohmann::json::exception& error) override {
    // The library's text repeats the place, and the token without a limit on its length.
    std::string reason = error.what();
    reason = reason.substr(0, reason.find("; last read"));
    const std::size_t dash = reason.find(" - ");
    reason = dash == std::string::npos ? "a number is out of range" : reason.substr(dash + 3);
    constexpr std::size_t kShownBytes = 24;
    const std::string near = token.substr(token.size() - std::min(token.size(), kShownBytes));
    refuse(fmt::format("not valid JSON near {}: {}", quote(near), reason),
           "look for a missing or extra comma, and use straight double quotes");
  }

 private:
  std::string_view words(std::size_t start, std::size_t end) const {
    return std::string_view(words_).substr(start, end - start);
  }
  std::uint32_t bytes_read() { return stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in); }
  [[noreturn]] void refuse(std::string_view what, std::string_view remedy) {
    throw Error(Fault::invalid_argument, fmt::format("{}: {}", place_before(bytes_read()), what),
                remedy);
  }

  bool add(Kind kind, std::string_view spelling) {
    Node node{kind,
              bytes_read(),
              open_.empty() ? 0 : open_.back(),
              std::uint32_t(nodes_.size() + 1),
              nodes_.empty() ? 0 : nodes_.back().spelling_end,
              std::uint32_t(words_.size())};
    node.spelling_end = (words_ += spelling).size();
    nodes_.push_back(node);
    return true;
  }
  bool open(Kind kind) {
    if (open_.size() == kMostJsonDepth)
      refuse("values are nested too deeply", fmt::format("the limit is {}", kMostJsonDepth));
    add(kind, "");
    open_.push_back(nodes_.size() - 1);
    return true;
  }
  bool close() {
    nodes_[open_.back()].end = nodes_.size();
    open_.pop_back();
    return true;
  }

  std::string file_;
  std::string text_;
  std::istringstream stream_;
  std::vector<Node> nodes_;
  std::string words_;
  std::vector<std::uint32_t> open_;  // the lists and objects that are being read
};

JsonField JsonField::parse(std::string_view bytes, const std::string& file) {
  bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1);  // a C string's end, or padding
  return {std::make_shared<Document>(to_plain_text(bytes, file), file), 0};
}

JsonField::Kind JsonField::kind() const { return document_->nodes()[index_].kind; }
std::string JsonField::key() const { return std::string(document_->key_of(index_)); }
std::string JsonField::place() const {
  return document_->place_before(document_->nodes()[index_].offset_bytes);
}

std::string JsonField::path() const {
  if (index_ == 0) return "";
  const JsonField parent(document_, document_->nodes()[index_].parent);
  if (parent.kind() == Kind::object)
    return parent.index_ == 0 ? key() : parent.path() + "." + key();
  const std::vector<JsonField> all = parent.children();
  return fmt::format("{}[{}]", parent.path(),
                     std::ranges::find(all, index_, &JsonField::index_) - all.begin());
}

void JsonField::refuse(std::string_view what, std::string_view remedy) const {
  throw Error(Fault::invalid_argument,
              fmt::format("{}: {} {}", place(), index_ == 0 ? "the file" : path(), what), remedy);
}

void JsonField::refuse_value(std::string_view remedy) const {
  if (kind() >= Kind::list) refuse(kind() == Kind::list ? "is a list" : "is an object", remedy);
  const std::string_view typed = document_->spelling_of(index_);
  refuse(is_text() ? "is " + quote(typed) : fmt::format("is {:.200}", typed), remedy);
}

void JsonField::refuse_repeated_keys() const {
  std::set<std::string_view> keys;
  for (const JsonField& child : children()) {
    if (kind() == Kind::object && !keys.insert(document_->key_of(child.index_)).second)
      refuse("repeats the key " + quote(child.key()), "keep one");
    child.refuse_repeated_keys();
  }
}

std::vector<JsonField> JsonField::children() const {
  const auto& nodes = document_->nodes();
  std::vector<JsonField> fields;
  for (std::uint32_t child = index_ + 1; child < nodes[index_].end; child = nodes[child].end)
    fields.push_back({document_, child});
  return fields;
}

std::vector<JsonField> JsonField::members() const {
  if (kind() != Kind::object) refuse_value("give an object");
  return children();
}

std::vector<JsonField> JsonField::items() const {
  if (kind() != Kind::list) refuse_value("give a list");
  return children();
}

void JsonField::allow_keys(std::initializer_list<std::string_view> keys) const {
  for (const JsonField& member : members()) {
    if (std::ranges::count(keys, member.key()) > 0) continue;
    refuse("has the unknown key " + quote(member.key()),
           fmt::format("the keys here are {}", fmt::join(keys.begin(), keys.end(), ", ")));
  }
}

std::optional<JsonField> JsonField::find(std::string_view key) const {
  std::optional<JsonField> found;
  for (JsonField& member : members()) {
    if (document_->key_of(member.index_) == key) found = std::move(member);
  }
  return found;
}

JsonField JsonField::at(std::string_view key) const {
  std::optional<JsonField> found = find(key);
  if (!found) refuse("lacks the key " + quote(key));
  return std::move(*found);
}

std::string JsonField::text() const {
  if (!is_text()) refuse("is not a name", "put it in quotes");
  return spelling();
}

std::string JsonField::spelling() const {
  if (kind() == Kind::null || kind() >= Kind::list) refuse_value("give a string or a number");
  return std::string(document_->spelling_of(index_));
}

std::optional<double> JsonField::as_number() const {
  const std::string_view digits = trim(document_->spelling_of(index_));
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

double JsonField::number(double least, double most) const {
  const std::optional<double> value = as_number();
  if (value && *value >= least && *value <= most) return *value;
  refuse_value(fmt::format("give a number from {} to {}", least, most));
}

int JsonField::integer(int least, int most) const {
  const std::optional<double> value = as_number();
  if (value && *value >= least && *value <= most && *value == std::floor(*value))
    return int(*value);
  refuse_value(fmt::format("give a whole number from {} to {}", least, most));
}

bool JsonField::flag(std::string_view key) const {
  const std::optional<JsonField> field = find(key);
  if (field && field->kind() != Kind::boolean) field->refuse_value("give true or false");
  return field && field->spelling() == "true";
}

}  // namespace ringrun::detail
