// Plots as SVG documents; save one with write_file() of output.hpp. Any text may be a user's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail {

// What numbers measure, which decides where ticks go and how they are written.
enum class Unit { none, bytes, microseconds, bits_per_second, bytes_per_second, ratio };

struct Axis {
  std::string label;
  Unit unit = Unit::none;
  bool logarithmic = false;  // a linear axis includes 0
};

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;
  std::vector<Point> points;  // those that the axes cannot show, such as NaNs, are left out
  bool dashed = false;
};

struct LinePlot {
  std::string title;
  std::string subtitle;
  Axis x;
  Axis y;
  std::vector<Series> series;

  // Adds to the last series, or starts a new one if that has another name.
  void add(std::string_view name, Point point) {
    if (series.empty() || series.back().name != name) series.push_back({std::string(name)});
    series.back().points.push_back(point);
  }
};

struct HeatMap {
  std::string title;
  std::string subtitle;
  std::string row_label;  // such as "sender"
  std::string column_label;
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  std::vector<std::vector<double>> values;  // [row][column]; NaN or missing for an empty cell
  Unit unit = Unit::none;
};

// Those `below` have the same series, and stand side by side on one scale.
std::string to_svg(const LinePlot& plot, const std::vector<LinePlot>& below = {});
std::string to_svg(const HeatMap& plot);

}  // namespace ringrun::detail
