#include <cmath>
#include <pugixml.hpp>

#include "launcher/modes/common/report/axis.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/table.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

using Numbers = std::vector<double>;

// The texts of a plot, once it has proved to be XML with finite coordinates and no foreign element.
std::vector<std::string> texts_of(const std::string& svg) {
  pugi::xml_document document;
  REQUIRE(document.load_string(svg.c_str()));
  CHECK(document.select_nodes("//script").empty());
  CHECK(document.select_nodes("//@*[. = '-' or contains(., '-,') or contains(., ',- ')]").empty());
  std::vector<std::string> texts;
  for (const auto& text : document.select_nodes("//text")) {
    texts.emplace_back(text.node().child_value());
  }
  return texts;
}

bool shows(const std::string& svg, const std::string& text) {
  const std::vector<std::string> texts = texts_of(svg);
  return std::find(texts.begin(), texts.end(), text) != texts.end();
}

TEST_CASE("measurements have three digits and a fitting unit") {
  CHECK(format_significant(0.08214) == "0.0821");
  CHECK(format_significant(9.996) == "10.0");
  CHECK(format_significant(1279.4) == "1279");
  CHECK(format_microseconds(0.0821) == "82.1 ns");
  CHECK(format_microseconds(999.7) == "1.00 ms");
  CHECK(format_microseconds(7.2e9) == "7200 s");
  CHECK(format_bits_per_second(956.2e6) == "956 Mbit/s");
  CHECK(format_bytes_per_second(0) == "0 B/s");
  CHECK(format_bytes_per_second(NAN) == "-");
  CHECK(format_fixed(INFINITY, 2) == "-");
}

TEST_CASE("only well-formed, visible characters are printable") {
  CHECK(printable("größe ✓ 😀") == "größe ✓ 😀");
  CHECK(printable("a\x1b[2J\n") == "a\uFFFD[2J\uFFFD");
  for (const char* malformed : {"\xff", "\xc3", "\xc0\xaf", "\xc2\x9b", "\xed\xa0\x80"}) {
    CHECK(count_characters(printable(malformed)) == std::string_view(malformed).size());
    CHECK(printable(malformed).starts_with("\uFFFD"));
  }
  CHECK(shortened("größenwahn", 7) == "größ...");
  CHECK(shortened("größe", 5) == "größe");
}

TEST_CASE("a table aligns characters, not bytes") {
  Table table({{"host", Align::left}, {"rate"}, {"note", Align::left}});
  table.add_row({"größe", "1", "slow"});
  table.add_row({"b", "123456"});
  CHECK(table.text() ==
        "host     rate  note\n"
        "größe       1  slow\n"
        "b      123456\n");
}

TEST_CASE("ticks are round and cover the values") {
  CHECK(AxisScale({}, {3, 9.2}, 0, 1, 5).ticks() == Numbers{0, 2, 4, 6, 8, 10});
  CHECK(AxisScale({"", Unit::none, true}, {3, 40}, 0, 1, 9).ticks() == Numbers{2, 5, 10, 20, 50});
  const AxisScale sizes({"", Unit::bytes, true}, {0, 8, 512, NAN}, 100, 700, 3);
  CHECK(sizes.ticks() == Numbers{8, 32, 128, 512});
  CHECK(sizes.pixel(64) == Approx(400));
}

TEST_CASE("users' text stays text in every plot") {
  const std::string name = "</text><script>&\"\x01\xff";
  const std::string shown = "</text><script>&\"\uFFFD\uFFFD";
  CHECK(shows(to_svg(LinePlot{name, name, {name}, {name}, {{name, {{1, 2}}}}}), shown));
  CHECK(shows(to_svg(HeatMap{name, name, name, name, {name}, {name}, {{1}}}), shown));
}

TEST_CASE("plots of no, one or unusable values are still drawn") {
  for (const Numbers& values : {Numbers{}, {0}, {5}, {-1, NAN, INFINITY}, {1e-300, 1e300, 1e18}}) {
    Series series{"series"};
    for (const double value : values) series.points.push_back({value, value});
    for (const bool logarithmic : {false, true}) {
      const Axis across{"x", Unit::bytes, logarithmic};
      const Axis up{"y", Unit::microseconds, logarithmic};
      CHECK(shows(to_svg(LinePlot{"title", "", across, up, {series}}), "title"));
    }
    CHECK(shows(to_svg(HeatMap{"title", "", "", "", {"a", "b"}, {"a", "b"}, {values}}), "title"));
  }
}

TEST_CASE("a path that cannot be written is refused before the work") {
  CHECK_NOTHROW(check_writable("/dev/null"));
  CHECK_THROWS_WITH(check_writable("/"), Mentions("Is a directory"));
  CHECK_THROWS_WITH(check_writable("/no-such-folder/plot.svg"), Mentions("No such file"));
  CHECK_THROWS_WITH(write_file("/dev/full", "text"), Mentions("No space left"));
}

}  // namespace
}  // namespace ringrun::detail
