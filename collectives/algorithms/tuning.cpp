#include "collectives/algorithms/tuning.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "collectives/algorithms/catalogue.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMaxTuningBytes = kMiB;
constexpr int kMaxTuningDepth = 8;
constexpr std::string_view kTuningFormat = "ringrun-tuning";

[[noreturn]] void refuse_tuning(const std::string& place, const std::string& problem) {
  throw Error(Fault::invalid_argument, fmt::format("{}: {}", place, problem),
              "correct it, or write the table again with `ringrun tune`");
}

void require_tuning_key(const nlohmann::json& object, const std::string& key,
                        const std::string& place) {
  if (!object.contains(key)) refuse_tuning(place, quote(key) + " is missing");
}

std::uint64_t whole_number(const nlohmann::json& object, const std::string& key, std::uint64_t most,
                           const std::string& place) {
  require_tuning_key(object, key, place);
  const nlohmann::json& value = object.at(key);
  if (value.is_string()) {
    const auto text = value.get<std::string>();
    const std::string what = fmt::format("{}: {}", place, quote(key));
    if (key == "max_bytes") return parse_bytes(trim(text), what);
    const auto limit = std::min<std::uint64_t>(most, std::numeric_limits<std::int64_t>::max());
    return parse_integer(trim(text), what, 0, static_cast<std::int64_t>(limit));
  }
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > most) {
    refuse_tuning(place, fmt::format("{} must be a whole number up to {}", quote(key), most));
  }
  return value.get<std::uint64_t>();
}

std::string word(const nlohmann::json& object, const std::string& key, const std::string& place) {
  require_tuning_key(object, key, place);
  if (!object.at(key).is_string()) refuse_tuning(place, quote(key) + " must be a string");
  return object.at(key).get<std::string>();
}

TuningRule parse_rule(const nlohmann::json& entry, const std::string& place) {
  if (!entry.is_object()) refuse_tuning(place, "a rule must be an object");
  for (const auto& item : entry.items()) {
    const std::string& key = item.key();
    if (key != "collective" && key != "ranks" && key != "hosts" && key != "max_bytes" &&
        key != "algorithm") {
      refuse_tuning(place, "unknown key " + quote(key));
    }
  }
  const std::string name = word(entry, "collective", place);
  const auto collective = find_collective(name);
  if (!collective) refuse_tuning(place, "unknown collective " + quote(name));
  constexpr std::uint64_t kMostRanks = std::numeric_limits<int>::max();
  TuningRule rule{*collective, static_cast<int>(whole_number(entry, "ranks", kMostRanks, place)),
                  static_cast<int>(whole_number(entry, "hosts", kMostRanks, place)), kAnySize,
                  lower_case(trim(word(entry, "algorithm", place)))};
  if (entry.contains("max_bytes"))
    rule.max_bytes = whole_number(entry, "max_bytes", kAnySize, place);
  if (find_algorithm(rule.algorithm, rule.collective) == nullptr) {
    refuse_tuning(place, fmt::format("{} has no algorithm {}", name, quote(rule.algorithm)));
  }
  return rule;
}

}  // namespace

std::optional<Collective> find_collective(std::string_view name) {
  const std::string lower = lower_case(trim(name));
  const auto by_key = find_named<Collective>(kCollectiveKeys, lower);
  return by_key ? by_key : find_named<Collective>(kCollectiveNames, lower);
}

std::vector<TuningRule> parse_tuning(std::string_view text, const std::string& file_name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    throw Error(Fault::invalid_argument, file_name + ": it is UTF-16 or binary",
                "save it as UTF-8");
  }
  const auto limit_depth = [&file_name](int depth, auto, auto&) {
    if (depth > kMaxTuningDepth) refuse_tuning(file_name, "it is nested too deeply");
    return true;
  };
  nlohmann::json table;
  try {
    table = nlohmann::json::parse(text, limit_depth, true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    refuse_tuning(file_name, std::string(message.substr(message.find(' ') + 1, 200)));
  }
  if (table.is_object() && !table.contains("format")) {
    refuse_tuning(file_name,
                  fmt::format("it is not a tuning table: {} is missing", quote("format")));
  }
  if (!table.is_object() || word(table, "format", file_name) != kTuningFormat) {
    refuse_tuning(file_name, "it is not a tuning table");
  }
  const std::uint64_t version = whole_number(table, "version", kAnySize, file_name);
  if (version != kTuningVersion) {
    refuse_tuning(file_name, fmt::format("this release cannot read format version {}", version));
  }
  require_tuning_key(table, "rules", file_name);
  if (!table["rules"].is_array()) refuse_tuning(file_name, "\"rules\" must be a list");
  std::vector<TuningRule> rules;
  for (const nlohmann::json& entry : table["rules"]) {
    rules.push_back(parse_rule(entry, fmt::format("{}, rule {}", file_name, rules.size() + 1)));
  }
  return rules;
}

std::vector<TuningRule> load_tuning(const std::string& path) {
  return parse_tuning(read_file(path, kMaxTuningBytes), path);
}

// A rule to a line, for people who edit the table.
std::string format_tuning(std::span<const TuningRule> rules) {
  std::string text = R"({"format": ")" + std::string(kTuningFormat) + R"(", "version": )" +
                     std::to_string(kTuningVersion) + R"(, "rules": [)";
  for (const TuningRule& rule : rules) {
    text += &rule == rules.data() ? "\n  " : ",\n  ";
    text += R"({"collective": ")" + std::string(key_of(rule.collective)) + R"(", "ranks": )" +
            std::to_string(rule.ranks) + R"(, "hosts": )" + std::to_string(rule.hosts);
    if (rule.max_bytes != kAnySize) text += R"(, "max_bytes": )" + std::to_string(rule.max_bytes);
    text += R"(, "algorithm": )" + nlohmann::json(rule.algorithm).dump() + "}";
  }
  return text + "\n]}\n";
}

}  // namespace ringrun::detail
