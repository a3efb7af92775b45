#include "launcher/modes/doctor/baseline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tcpbench/protocol/json.hpp"

namespace ringrun::detail::tcpbench {
namespace {

constexpr const char* kBaselineFormat = "ringrun doctor baseline";
constexpr int kBaselineVersion = 1;

// A number, or one in quotes.
std::optional<double> number_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_string()) return std::nullopt;
  const std::string_view digits = trim(value.get_ref<const std::string&>());
  const char* last = digits.data() + digits.size();
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, number);
  if (error != std::errc{} || end != last || !std::isfinite(number)) return std::nullopt;
  return number;
}

class BaselineReader {
 public:
  explicit BaselineReader(const std::string& file) : file_(file) {}

  Baseline read(std::string_view text) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
      refuse("is in UTF-16", "save it as UTF-8");
    }
    const std::string plain = without_comments(std::string(text));
    const Json document = parse_object(plain);
    if (!document.is_object()) refuse("is not a JSON object" + syntax_problem(plain));
    if (document.value("format", Json()) != kBaselineFormat) {
      refuse("is not a baseline, whose 'format' is " + quote(kBaselineFormat));
    }
    const double version = number(document, "version", true);
    if (version != kBaselineVersion) {
      refuse(fmt::format("has version {}, and this ringrun reads version {}",
                         to_text(document["version"]), kBaselineVersion),
             "use a newer ringrun");
    }
    const auto paths = document.find("paths");
    if (paths == document.end() || !paths->is_array()) refuse("lacks the list 'paths'");
    Baseline baseline;
    for (const Json& path : *paths) {
      place_ = fmt::format(", path {},", baseline.size() + 1);
      const BaselineRates rates{number(path, "tcp_bits_per_second", true),
                                number(path, "rdma_bits_per_second", false),
                                number(path, "link_bits_per_second", false)};
      if (!baseline.try_emplace({name(path, "from"), name(path, "to")}, rates).second) {
        refuse("repeats an earlier one");
      }
    }
    return baseline;
  }

 private:
  [[noreturn]] void refuse(
      const std::string& problem,
      const char* remedy = "make one with `ringrun doctor --save FILE`") const {
    throw Error(Fault::invalid_argument, fmt::format("{}{} {}", quote(file_), place_, problem),
                remedy);
  }

  // #, // and /* */ comments become spaces, so that an error names the right line.
  std::string without_comments(std::string text) const {
    bool in_string = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const std::string_view rest = std::string_view(text).substr(at);
      std::size_t length = 0;
      if (in_string) {
        in_string = rest.front() != '"';
        if (rest.front() == '\\') ++at;
      } else if (rest.front() == '"') {
        in_string = true;
      } else if (rest.front() == '#' || rest.starts_with("//")) {
        length = std::min(rest.find('\n'), rest.size());
      } else if (rest.starts_with("/*")) {
        const std::size_t end = rest.find("*/", 2);
        if (end == std::string_view::npos)
          refuse("has a comment that is never closed", "end it with */");
        length = end + 2;
      }
      for (std::size_t blanked = at; blanked < at + length; ++blanked) {
        if (text[blanked] != '\n') text[blanked] = ' ';
      }
    }
    return text;
  }

  double number(const Json& object, const char* key, bool required) const {
    const auto found = object.find(key);
    if (found == object.end() && !required) return 0;
    const std::optional<double> value = found == object.end() ? std::nullopt : number_in(*found);
    if (!value || *value < 0) refuse("needs a number of 0 or more for " + quote(key));
    return *value;
  }

  std::string name(const Json& object, const char* key) const {
    const auto found = object.find(key);
    if (found == object.end() || !found->is_string())
      refuse("needs a host's name for " + quote(key));
    return found->get<std::string>();
  }

  const std::string& file_;
  std::string place_;
};

}  // namespace

std::string baseline_text(const Examination& examination) {
  Json paths = Json::array();
  for (const PathFacts& path : examination.paths) {
    if (!path.error.empty()) continue;
    Json entry = Json::object();
    entry["from"] = examination.hosts[path.from].name;
    entry["to"] = examination.hosts[path.to].name;
    entry["tcp_bits_per_second"] = std::llround(path.bits_per_second);
    entry["rdma_bits_per_second"] = std::llround(path.rdma_bits_per_second);
    entry["link_bits_per_second"] = std::llround(examination.link_bits_per_second(path));
    paths.push_back(std::move(entry));
  }
  Json document = Json::object();
  document["format"] = kBaselineFormat;
  document["version"] = kBaselineVersion;
  document["paths"] = std::move(paths);
  return to_text(document, 2) + "\n";
}

Baseline parse_baseline(std::string_view text, const std::string& file) {
  return BaselineReader(file).read(text);
}

}  // namespace ringrun::detail::tcpbench
