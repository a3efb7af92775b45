// The drawing surface that all plots share. Lengths are in pixels, and y grows downwards.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/modes/common/report/plot.hpp"

namespace ringrun::detail {

inline constexpr std::string_view kInkColor = "#1f2933";
inline constexpr std::string_view kMutedColor = "#616e7c";
inline constexpr std::string_view kGridColor = "#e4e7eb";
inline constexpr std::string_view kPaperColor = "#ffffff";
inline constexpr double kPlotMargin = 24;
inline constexpr double kPlotWidth = 860;

std::string_view series_color(std::size_t index);

struct Box {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;

  double right() const { return left + width; }
  double bottom() const { return top + height; }
  Point center() const { return {left + width / 2, top + height / 2}; }
};

enum class Anchor { start, middle, end };

struct TextStyle {
  Anchor anchor = Anchor::middle;
  double size = 12;
  std::string_view color = kMutedColor;
  double rotation_degrees = 0;
  bool bold = false;
};

// An estimate, since the reader's font is not known.
double text_width(std::string_view text, double size = 12);

// A row's or a series' name, cut to a length that leaves room for the plot.
std::string short_name(std::string_view name);
double widest_name(const std::vector<std::string>& names);

class Svg {
 public:
  // Starts with the headings, and a legend that gives each name the series color of its position.
  Svg(double width, std::string_view title, std::string_view subtitle,
      const std::vector<std::string>& legend = {});

  double free_top() const { return free_top_; }  // below the headings and the legend

  void text(Point middle_of_line, std::string_view text, const TextStyle& style = {});
  void rule(Point from, Point to, std::string_view color);
  void curve(const std::vector<Point>& points, std::string_view color, bool dashed);
  void dot(Point center, std::string_view color, std::string_view tooltip);
  void box(const Box& box, std::string_view color, std::string_view tooltip = {});

  std::string document(double height) const;

 private:
  void add_legend(const std::vector<std::string>& names);

  double width_;
  double free_top_ = kPlotMargin;
  std::string title_;
  std::string body_;
};

}  // namespace ringrun::detail
