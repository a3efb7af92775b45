#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "launcher/modes/common/report/axis.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/svg.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostDottedPoints = 64;
constexpr double kLeftOfArea = 120;
constexpr double kRightOfArea = 40;
constexpr double kBelowArea = 40;

std::vector<Point> shown_points(const LinePlot& plot, const Series& series) {
  std::vector<Point> points;
  for (const Point point : series.points) {
    if (can_show(plot.x, point.x) && can_show(plot.y, point.y)) points.push_back(point);
  }
  std::stable_sort(points.begin(), points.end(), [](Point a, Point b) { return a.x < b.x; });
  return points;
}

void draw_axes(Svg& svg, const LinePlot& plot, const Box& area, const AxisScale& across,
               const AxisScale& up) {
  for (const double tick : across.ticks()) {
    const double x = across.pixel(tick);
    svg.rule({x, area.top}, {x, area.bottom()}, kGridColor);
    svg.text({x, area.bottom() + 16}, format_in(plot.x.unit, tick));
  }
  for (const double tick : up.ticks()) {
    const double y = up.pixel(tick);
    svg.rule({area.left, y}, {area.right(), y}, kGridColor);
    svg.text({area.left - 10, y}, format_in(plot.y.unit, tick), {.anchor = Anchor::end});
  }
  svg.rule({area.left, area.bottom()}, {area.right(), area.bottom()}, kMutedColor);
  svg.text({area.center().x, area.bottom() + kBelowArea}, plot.x.label,
           {.size = 13, .color = kInkColor});
  svg.text({area.left - kLeftOfArea + kPlotMargin + 4, area.center().y}, plot.y.label,
           {.size = 13, .color = kInkColor, .rotation_degrees = -90});
}

// The vertical axis spans the values of all `peers`, which share the width.
void draw_plot(Svg& svg, const LinePlot& plot, std::span<const LinePlot> peers, const Box& area) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (const LinePlot& peer : peers) {
    for (const Series& series : peer.series) {
      for (const Point point : shown_points(peer, series)) {
        xs.push_back(point.x);
        ys.push_back(point.y);
      }
    }
  }
  const AxisScale across(plot.x, xs, area.left, area.right(), peers.size() == 1 ? 10 : 5);
  const AxisScale up(plot.y, ys, area.bottom(), area.top, 9);
  draw_axes(svg, plot, area, across, up);

  // Backwards, so that the first series lies on top.
  for (std::size_t index = plot.series.size(); index-- > 0;) {
    const Series& series = plot.series[index];
    const std::vector<Point> points = shown_points(plot, series);
    std::vector<Point> pixels;
    for (const Point point : points) {
      pixels.push_back({across.pixel(point.x), up.pixel(point.y)});
      if (points.size() > (series.dashed ? 1 : kMostDottedPoints)) continue;
      svg.dot(pixels.back(), series_color(index),
              fmt::format("{} at {}: {}", series.name, format_in(plot.x.unit, point.x),
                          format_in(plot.y.unit, point.y)));
    }
    svg.curve(pixels, series_color(index), series.dashed);
  }
}

}  // namespace

std::string to_svg(const LinePlot& plot, const std::vector<LinePlot>& below) {
  std::vector<std::string> names;
  names.reserve(plot.series.size());
  for (const Series& series : plot.series) names.push_back(series.name);
  Svg svg(kPlotWidth, plot.title, plot.subtitle, names);
  Box area{kLeftOfArea, svg.free_top(), kPlotWidth - kLeftOfArea - kRightOfArea, 360};
  draw_plot(svg, plot, {&plot, 1}, area);
  const double lower_top = area.bottom() + kBelowArea + 2 * kPlotMargin;
  for (std::size_t index = 0; index < below.size(); ++index) {
    const double width = (kPlotWidth - kRightOfArea) / double(below.size());
    area = {double(index) * width + kLeftOfArea, lower_top, width - kLeftOfArea, 280};
    draw_plot(svg, below[index], below, area);
  }
  return svg.document(area.bottom() + kBelowArea + kPlotMargin);
}

}  // namespace ringrun::detail
