// Draws the plots of scripts/compare. It is not installed.
//
// usage: plot_lines FILE.svg TITLE SUBTITLE, with "series<TAB>bytes<TAB>microseconds" lines as
// input
#include <cstdio>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/plot.hpp"

int main(int argc, char** argv) try {
  using namespace ringrun::detail;
  if (argc != 4) throw Error(Fault::invalid_argument, "usage: plot_lines FILE.svg TITLE SUBTITLE");
  LinePlot plot{argv[2], argv[3], {"size", Unit::bytes, true}, {"time", Unit::microseconds, true}};
  const std::string input = read_file("/dev/stdin", kMiB);
  for (const std::string_view line : split(trim(input), '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (plot.series.empty() || plot.series.back().name != fields[0]) {
      plot.series.push_back({std::string(fields[0])});
    }
    plot.series.back().points.push_back(
        {std::stod(std::string(fields.at(1))), std::stod(std::string(fields.at(2)))});
  }
  write_file(argv[1], to_svg(plot));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "plot_lines: %s\n", error.what());
  return 1;
}
