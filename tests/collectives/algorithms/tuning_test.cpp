#include "collectives/algorithms/tuning.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "collectives/algorithms/selection.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

constexpr const char* kStoredTable =
    RINGRUN_SOURCE_DIR "/tests/collectives/algorithms/tuning_v1.json";

std::string complaint_about(const std::string& text) {
  try {
    parse_tuning(text, "table.json");
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

std::string with_rule(const std::string& fields) {
  return R"({"format": "ringrun-tuning", "version": 1, "rules": [{"collective": "bcast", "hosts": 1, )" +
         fields + "}]}";
}

std::string with_schedules(const std::string& list) {
  return R"({"format": "ringrun-tuning", "version": 2, "rules": [], "schedules": [)" + list + "]}";
}

}  // namespace

TEST_CASE("A tuning table of version 1 opens whole, also as editors save it") {
  const TuningTable expected{{{Collective::all_reduce, 8, 4, 65536, "tree"},
                              {Collective::broadcast, 8, 4, kAnySize, "ring"}}};
  CHECK(load_tuning(kStoredTable) == expected);
  CHECK(parse_tuning(format_tuning(expected), "") == expected);
  CHECK(parse_tuning("\xef\xbb\xbf// ours\r\n" + read_file(kStoredTable, kMiB) + "\r\n", "") ==
        expected);
}

TEST_CASE("A table that release 0.1.0 wrote opens whole, and is written again as it was") {
  const std::string text =
      read_file(RINGRUN_SOURCE_DIR "/tests/collectives/algorithms/tuning_seeds/0.1.0.json", kMiB);
  const TuningTable table = parse_tuning(text, "");
  CHECK(std::ssize(table.rules) == std::ranges::count(text, '\n') - 2);
  CHECK(format_tuning(table) == text);
}

TEST_CASE("A table keeps its schedules, whatever letters they have") {
  const TuningTable table{
      {{Collective::all_gather, 2, 2, 2 * kMiB, "ring", kMiB / 2, "a \"name\""}},
      {{"a \"name\"", {"h1", "fd77::2"}, "<algo name=\"\xe2\x80\x9c // #\">\n\n\t\\</algo>\n"}}};
  CHECK(parse_tuning(format_tuning(table), "") == table);
}

TEST_CASE("A rule serves only its range of sizes") {
  const std::vector<TuningRule> rules{{Collective::all_gather, 4, 4, 200, "pairwise", 100}};
  const auto chosen = [&](std::uint64_t bytes) {
    return select_algorithm({Collective::all_gather, bytes, 4, 4}, {}, rules).name;
  };
  for (const std::uint64_t bytes : {100, 200}) CHECK(chosen(bytes) == "pairwise");
  for (const std::uint64_t bytes : {99, 201})
    CHECK(chosen(bytes) == select_algorithm({Collective::all_gather, bytes, 4, 4}).name);
}

TEST_CASE("A bad tuning table is refused with its place and cause") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"", "table.json:1: not valid JSON"},
      {"[]", "not a tuning table"},
      {std::string(10000, '['), "nested too deeply"},
      {R"({"format": "ringrun-tuning", "version": 3})", "format version 3"},
      {R"({"format": "ringrun-tuning", "version": 1})", "lacks the key 'rules'"},
      {with_rule(R"("ranks": -2, "algorithm": "ring")"), "rules[0].ranks is -2"},
      {with_rule(R"("ranks": 2, "algorithm": "bruck")"), "bcast has no algorithm"},
      {with_rule(R"("ranks": 2, "algorithm": "ring", "max_byte": 1)"), "unknown key"},
      {with_rule(R"("ranks": 2, "algorithm": "ring", "schedule": "s")"), "schedule is 's'"},
      {with_schedules(R"({"name": "s", "placement": [], "xml": [1]})"), "xml[0] is not a name"},
      {with_schedules(R"({"name": "s", "xml": []})"), "lacks the key 'placement'"},
      {with_schedules(R"({"name": "s", "placement": [], "xml": []}, {"name": "s"})"),
       "a name of its own"},
  }));
  const std::string complaint = complaint_about(text);
  INFO(complaint);
  CHECK(complaint.starts_with("table.json"));
  CHECK(complaint.find(cause) != std::string::npos);
}

}  // namespace ringrun::detail
