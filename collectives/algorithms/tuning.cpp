#include "collectives/algorithms/tuning.hpp"

#include <fmt/format.h>

#include <charconv>
#include <climits>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "collectives/algorithms/catalogue.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMaxTuningBytes = kMiB;
constexpr std::string_view kTuningFormat = "ringrun-tuning";

TuningRule parse_rule(const JsonField& entry) {
  entry.allow_keys({"collective", "ranks", "hosts", "max_bytes", "algorithm"});
  const JsonField name = entry.at("collective");
  const auto collective = find_collective(name.text());
  if (!collective) name.refuse_value("give the name of a collective, such as allreduce");
  const JsonField algorithm = entry.at("algorithm");
  TuningRule rule{*collective, entry.at("ranks").integer(0, INT_MAX),
                  entry.at("hosts").integer(0, INT_MAX), kAnySize,
                  lower_case(trim(algorithm.text()))};
  if (const auto size = entry.find("max_bytes")) {
    const std::string typed = size->spelling();
    const char* const end = typed.data() + typed.size();
    // A plain number may have all 64 bits, where a size with a unit must be exact as a double.
    const auto [stop, error] = std::from_chars(typed.data(), end, rule.max_bytes);
    if (error != std::errc{} || stop != end)
      rule.max_bytes = parse_bytes(typed, fmt::format("{}: {}", size->place(), size->path()));
  }
  if (find_algorithm(rule.algorithm, rule.collective) == nullptr)
    algorithm.refuse_value(fmt::format("{} has no algorithm of that name", name.text()));
  return rule;
}

}  // namespace

std::optional<Collective> find_collective(std::string_view name) {
  const std::string lower = lower_case(trim(name));
  const auto by_key = find_named<Collective>(kCollectiveKeys, lower);
  return by_key ? by_key : find_named<Collective>(kCollectiveNames, lower);
}

std::vector<TuningRule> parse_tuning(std::string_view text, const std::string& file_name) {
  const JsonField table = JsonField::parse(text, file_name);
  const auto format = table.kind() == JsonField::Kind::object ? table.find("format") : std::nullopt;
  if (!format || format->spelling() != kTuningFormat)
    table.refuse("is not a tuning table", "write one with `ringrun tune`");
  if (const int version = table.at("version").integer(0, INT_MAX); version != kTuningVersion)
    table.refuse(fmt::format("has format version {}", version), "use a newer ringrun");
  std::vector<TuningRule> rules;
  for (const JsonField& entry : table.at("rules").items()) rules.push_back(parse_rule(entry));
  return rules;
}

std::vector<TuningRule> load_tuning(const std::string& path) {
  return parse_tuning(read_file(path, kMaxTuningBytes), path);
}

// A rule to a line, for people who edit the table.
std::string format_tuning(std::span<const TuningRule> rules) {
  std::string text =
      fmt::format(R"({{"format": "{}", "version": {}, "rules": [)", kTuningFormat, kTuningVersion);
  for (const TuningRule& rule : rules) {
    text += &rule == rules.data() ? "\n  " : ",\n  ";
    text += fmt::format(R"({{"collective": "{}", "ranks": {}, "hosts": {})",
                        key_of(rule.collective), rule.ranks, rule.hosts);
    if (rule.max_bytes != kAnySize) text += fmt::format(R"(, "max_bytes": {})", rule.max_bytes);
    text += fmt::format(R"(, "algorithm": "{}"}})", rule.algorithm);  // a name of the catalogue
  }
  return text + "\n]}\n";
}

}  // namespace ringrun::detail
