#include "collectives/algorithms/tuning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <nlohmann/json.hpp>
#include <set>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "collectives/algorithms/catalogue.hpp"

namespace ringrun::detail {
namespace {

constexpr std::string_view kTuningFormat = "ringrun-tuning";

std::uint64_t parse_rule_bytes(const JsonField& size) {
  const std::string typed = size.spelling();
  const char* const end = typed.data() + typed.size();
  std::uint64_t bytes = 0;
  // A plain number may have all 64 bits, where a size with a unit must be exact as a double.
  const auto [stop, error] = std::from_chars(typed.data(), end, bytes);
  if (error == std::errc{} && stop == end) return bytes;
  return parse_bytes(typed, fmt::format("{}: {}", size.place(), size.path()));
}

TuningRule parse_rule(const JsonField& entry, const std::set<std::string>& schedule_names) {
  entry.allow_keys(
      {"collective", "ranks", "hosts", "min_bytes", "max_bytes", "schedule", "algorithm"});
  const JsonField name = entry.at("collective");
  const auto collective = find_collective(name.text());
  if (!collective) name.refuse_value("give the name of a collective, such as allreduce");
  const JsonField algorithm = entry.at("algorithm");
  TuningRule rule{*collective, entry.at("ranks").integer(0, INT_MAX),
                  entry.at("hosts").integer(0, INT_MAX), kAnySize,
                  lower_case(trim(algorithm.text()))};
  if (const auto size = entry.find("min_bytes")) rule.min_bytes = parse_rule_bytes(*size);
  if (const auto size = entry.find("max_bytes")) rule.max_bytes = parse_rule_bytes(*size);
  if (find_algorithm(rule.algorithm, rule.collective) == nullptr)
    algorithm.refuse_value(fmt::format("{} has no algorithm of that name", name.text()));
  if (const auto schedule = entry.find("schedule")) {
    rule.schedule = schedule->text();
    if (!schedule_names.contains(rule.schedule))
      schedule->refuse_value("give the name of one of the table's \"schedules\"");
  }
  return rule;
}

TableSchedule parse_table_schedule(const JsonField& entry, std::set<std::string>& names) {
  entry.allow_keys({"name", "placement", "xml"});
  const JsonField name = entry.at("name");
  TableSchedule schedule{name.text()};
  if (schedule.name.empty() || !names.insert(schedule.name).second)
    name.refuse_value("give each schedule a name of its own");
  for (const JsonField& host : entry.at("placement").items())
    schedule.placement.push_back(host.text());
  for (const JsonField& line : entry.at("xml").items()) schedule.xml += line.text() + '\n';
  return schedule;
}

std::string json_text_of(const nlohmann::json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

std::string format_rule(const TuningRule& rule) {
  std::string text = fmt::format(R"({{"collective": "{}", "ranks": {}, "hosts": {})",
                                 key_of(rule.collective), rule.ranks, rule.hosts);
  if (rule.min_bytes != 0) text += fmt::format(R"(, "min_bytes": {})", rule.min_bytes);
  if (rule.max_bytes != kAnySize) text += fmt::format(R"(, "max_bytes": {})", rule.max_bytes);
  if (!rule.schedule.empty()) text += R"(, "schedule": )" + json_text_of(rule.schedule);
  return text + fmt::format(R"(, "algorithm": "{}"}})", rule.algorithm);  // a name of the catalogue
}

std::string format_table_schedule(const TableSchedule& schedule) {
  std::string text = fmt::format(R"({{"name": {}, "placement": {}, "xml": [)",
                                 json_text_of(schedule.name), json_text_of(schedule.placement));
  for (std::size_t start = 0; start < schedule.xml.size();) {
    const std::size_t end = std::min(schedule.xml.find('\n', start), schedule.xml.size());
    text += start == 0 ? "\n    " : ",\n    ";
    text += json_text_of(schedule.xml.substr(start, end - start));
    start = end + 1;
  }
  return text + "]}";
}

// An item to a line, for people who edit the table.
template <typename Item>
std::string format_table_list(const std::vector<Item>& items, std::string (*format)(const Item&)) {
  std::string text = "[";
  for (const Item& item : items) text += (&item == items.data() ? "\n  " : ",\n  ") + format(item);
  return text + "\n]";
}

}  // namespace

std::optional<Collective> find_collective(std::string_view name) {
  const std::string lower = lower_case(trim(name));
  const auto by_key = find_named<Collective>(kCollectiveKeys, lower);
  return by_key ? by_key : find_named<Collective>(kCollectiveNames, lower);
}

TuningTable parse_tuning(std::string_view text, const std::string& file_name) {
  const JsonField root = JsonField::parse(text, file_name);
  const auto format = root.kind() == JsonField::Kind::object ? root.find("format") : std::nullopt;
  if (!format || format->spelling() != kTuningFormat)
    root.refuse("is not a tuning table", "write one with `ringrun tune`");
  const int version = root.at("version").integer(0, INT_MAX);
  if (version < 1 || version > kTuningVersion)
    root.refuse(fmt::format("has format version {}", version), "use a newer ringrun");
  TuningTable table;
  std::set<std::string> schedule_names;
  if (const auto schedules = version > 1 ? root.find("schedules") : std::nullopt) {
    for (const JsonField& entry : schedules->items())
      table.schedules.push_back(parse_table_schedule(entry, schedule_names));
  }
  for (const JsonField& entry : root.at("rules").items())
    table.rules.push_back(parse_rule(entry, schedule_names));
  return table;
}

TuningTable load_tuning(const std::string& path) {
  return parse_tuning(read_file(path, kMaxTuningBytes), path);
}

std::string format_tuning(const TuningTable& table) {
  const bool fits_version_1 =
      table.schedules.empty() &&
      std::ranges::all_of(table.rules, [](const TuningRule& rule) { return rule.min_bytes == 0; });
  std::string text =
      fmt::format(R"({{"format": "{}", "version": {}, "rules": {})", kTuningFormat,
                  fits_version_1 ? 1 : kTuningVersion, format_table_list(table.rules, format_rule));
  if (!table.schedules.empty())
    text += R"(, "schedules": )" + format_table_list(table.schedules, format_table_schedule);
  return text + "}\n";
}

}  // namespace ringrun::detail
