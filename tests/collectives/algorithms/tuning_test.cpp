#include "collectives/algorithms/tuning.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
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

}  // namespace

TEST_CASE("A tuning table of version 1 opens whole, also as editors save it") {
  const std::vector<TuningRule> expected{{Collective::all_reduce, 8, 4, 65536, "tree"},
                                         {Collective::broadcast, 8, 4, kAnySize, "ring"}};
  CHECK(load_tuning(kStoredTable) == expected);
  CHECK(parse_tuning(format_tuning(expected), "") == expected);
  CHECK(parse_tuning("\xef\xbb\xbf// ours\r\n" + read_file(kStoredTable, kMiB) + "\r\n", "") ==
        expected);
}

TEST_CASE("A bad tuning table is refused with its place and cause") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"", "table.json:1: not valid JSON"},
      {"[]", "not a tuning table"},
      {std::string(10000, '['), "nested too deeply"},
      {R"({"format": "ringrun-tuning", "version": 2})", "format version 2"},
      {R"({"format": "ringrun-tuning", "version": 1})", "lacks the key 'rules'"},
      {with_rule(R"("ranks": -2, "algorithm": "ring")"), "rules[0].ranks is -2"},
      {with_rule(R"("ranks": 2, "algorithm": "bruck")"), "bcast has no algorithm"},
      {with_rule(R"("ranks": 2, "algorithm": "ring", "max_byte": 1)"), "unknown key"},
  }));
  const std::string complaint = complaint_about(text);
  INFO(complaint);
  CHECK(complaint.starts_with("table.json"));
  CHECK(complaint.find(cause) != std::string::npos);
}

}  // namespace ringrun::detail
