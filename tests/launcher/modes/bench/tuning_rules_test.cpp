#include "launcher/modes/tune/rules.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

const std::vector<std::string> kPlacement{"h1", "h2"};

// The built-in choice is "ring", and takes 100 us.
Comparison timed(std::uint64_t bytes, double bruck_us, std::vector<double> schedule_us,
                 const std::string& xml = "<algo/>\n") {
  Comparison comparison{{.collective = Collective::all_gather,
                         .bytes = bytes,
                         .ranks = 2,
                         .hosts = 2,
                         .algorithm = "ring"}};
  comparison.times_us = {{"ring", {100}}, {"bruck", {bruck_us}}};
  comparison.times_us["schedule"] = std::move(schedule_us);
  comparison.schedule = {xml};
  return comparison;
}

TEST_CASE("a schedule is kept only if it beats every algorithm by more than noise") {
  CHECK(timed(64, 200, {90}).chosen() == "schedule");
  CHECK(timed(64, 200, {97}).chosen() == "ring");
  CHECK(timed(64, 200, {50, 110, 120}).chosen() == "ring");
  CHECK(timed(64, 80, {79}).chosen() == "bruck");
  CHECK(make_table({timed(64, 200, {110})}, kPlacement).schedules.empty());
}

TEST_CASE("rules reach only so far from the measured sizes, and share equal schedules") {
  const TuningTable table =
      make_table({timed(100, 200, {50}), timed(400, 200, {50}), timed(1600, 80, {50}),
                  timed(6400, 200, {200}), timed(25600, 200, {50}, "<other/>\n")},
                 kPlacement);
  REQUIRE(table.schedules.size() == 2);
  CHECK(table.schedules[1].placement == kPlacement);
  const std::string& first = table.schedules[0].name;
  constexpr Collective kGather = Collective::all_gather;
  CHECK(table.rules ==
        std::vector<TuningRule>{{kGather, 2, 2, 800, "ring", 50, first},
                                {kGather, 2, 2, 3200, "bruck", 801, first},
                                {kGather, 2, 2, 12800, "ring", 3201},
                                {kGather, 2, 2, 51200, "ring", 12801, table.schedules[1].name}});
}

TEST_CASE("tuning again replaces the schedules of that job, and keeps those of others") {
  Comparison larger = timed(64, 200, {50});
  larger.built_in.ranks = 3;
  const TuningTable kept = make_table({larger}, {"h1", "h1", "h2"});
  const TuningTable both = merge_tables(kept, make_table({timed(64, 200, {50})}, kPlacement));
  CHECK(parse_tuning(format_tuning(both), "").schedules.size() == 2);
  const TuningTable again = merge_tables(both, make_table({timed(64, 200, {200})}, kPlacement));
  CHECK(again.schedules == kept.schedules);
  CHECK(again.rules.size() == 2);
}

}  // namespace
}  // namespace ringrun::detail
