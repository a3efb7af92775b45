#include "launcher/modes/common/report/svg.hpp"

#include <algorithm>
#include <array>

#include "launcher/modes/common/report/format.hpp"

namespace ringrun::detail {
namespace {

constexpr double kCharacterWidthPerSize = 0.58;

std::string xml_escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += letter;
    }
  }
  return result;
}

std::string attribute(std::string_view name, std::string_view value) {
  return std::string(" ").append(name).append("=\"").append(value).append("\"");
}

std::string attribute(std::string_view name, double value) {
  return attribute(name, format_fixed(value, 1));
}

std::string coordinates(Point point) {
  return format_fixed(point.x, 1) + "," + format_fixed(point.y, 1);
}

std::string shape(const std::string& name, const std::string& attributes,
                  std::string_view tooltip = {}) {
  if (tooltip.empty()) return "<" + name + attributes + "/>\n";
  return "<" + name + attributes + "><title>" + xml_escaped(tooltip) + "</title></" + name + ">\n";
}

std::string fitted(std::string_view text, double width, double size) {
  return shortened(printable(text), std::size_t(width / (size * kCharacterWidthPerSize)));
}

}  // namespace

std::string_view series_color(std::size_t index) {
  // Okabe and Ito's colors, which people with any common color blindness tell apart.
  constexpr std::array<std::string_view, 8> kColors{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                    "#e69f00", "#56b4e9", "#52606d", "#b8a900"};
  return kColors.at(index % kColors.size());
}

double text_width(std::string_view text, double size) {
  return double(count_characters(text)) * size * kCharacterWidthPerSize;
}

std::string short_name(std::string_view name) { return shortened(printable(name), 40); }

double widest_name(const std::vector<std::string>& names) {
  double widest = 0;
  for (const std::string& name : names) widest = std::max(widest, text_width(short_name(name)));
  return widest;
}

Svg::Svg(double width, std::string_view title, std::string_view subtitle,
         const std::vector<std::string>& legend)
    : width_(width), title_(title) {
  const double room = width - 2 * kPlotMargin;
  text({kPlotMargin, free_top_ + 6}, fitted(title, room, 17),
       {.anchor = Anchor::start, .size = 17, .color = kInkColor, .bold = true});
  free_top_ += 24;
  if (!subtitle.empty()) {
    text({kPlotMargin, free_top_ + 5}, fitted(subtitle, room, 12), {.anchor = Anchor::start});
    free_top_ += 22;
  }
  if (!legend.empty()) add_legend(legend);
  free_top_ += 12;
}

void Svg::add_legend(const std::vector<std::string>& names) {
  constexpr double kLineHeight = 20;
  double left = kPlotMargin;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::string name = short_name(names[index]);
    if (name.empty()) continue;
    const double entry_width = 18 + text_width(name);
    if (left + entry_width > width_ - kPlotMargin) {
      left = kPlotMargin;
      free_top_ += kLineHeight;
    }
    box({left, free_top_ + 2, 12, 12}, series_color(index));
    text({left + 18, free_top_ + 8}, name, {.anchor = Anchor::start, .color = kInkColor});
    left += entry_width + 20;
  }
  free_top_ += kLineHeight;
}

void Svg::text(Point middle_of_line, std::string_view text, const TextStyle& style) {
  if (text.empty()) return;
  constexpr std::array<std::string_view, 3> kAnchors{"start", "middle", "end"};
  // Not every viewer knows dominant-baseline, so the baseline is placed here.
  body_ += "<text" + attribute("x", middle_of_line.x) +
           attribute("y", middle_of_line.y + 0.35 * style.size) +
           attribute("font-size", style.size) + attribute("fill", style.color) +
           attribute("text-anchor", kAnchors.at(std::size_t(style.anchor)));
  if (style.bold) body_ += attribute("font-weight", "bold");
  if (style.rotation_degrees != 0) {
    body_ += attribute("transform", "rotate(" + format_fixed(style.rotation_degrees, 0) + "," +
                                        coordinates(middle_of_line) + ")");
  }
  body_ += ">" + xml_escaped(text) + "</text>\n";
}

void Svg::rule(Point from, Point to, std::string_view color) {
  body_ += shape("line", attribute("x1", from.x) + attribute("y1", from.y) + attribute("x2", to.x) +
                             attribute("y2", to.y) + attribute("stroke", color));
}

void Svg::curve(const std::vector<Point>& points, std::string_view color, bool dashed) {
  std::string path;
  for (const Point point : points) path += (path.empty() ? "" : " ") + coordinates(point);
  body_ += shape("polyline", attribute("points", path) + attribute("fill", "none") +
                                 attribute("stroke", color) + attribute("stroke-width", 2) +
                                 attribute("stroke-linejoin", "round") +
                                 (dashed ? attribute("stroke-dasharray", "6,4") : ""));
}

void Svg::dot(Point center, std::string_view color, std::string_view tooltip) {
  body_ += shape("circle",
                 attribute("cx", center.x) + attribute("cy", center.y) + attribute("r", 3.2) +
                     attribute("fill", color),
                 tooltip);
}

void Svg::box(const Box& box, std::string_view color, std::string_view tooltip) {
  body_ +=
      shape("rect",
            attribute("x", box.left) + attribute("y", box.top) + attribute("width", box.width) +
                attribute("height", box.height) + attribute("fill", color),
            tooltip);
}

std::string Svg::document(double height) const {
  const std::string size = attribute("width", width_) + attribute("height", height);
  return "<svg" + attribute("xmlns", "http://www.w3.org/2000/svg") + size +
         attribute("viewBox", "0,0," + coordinates({width_, height})) +
         attribute("font-family", "Helvetica, Arial, sans-serif") + ">\n<title>" +
         xml_escaped(title_) + "</title>\n" + shape("rect", size + attribute("fill", kPaperColor)) +
         body_ + "</svg>\n";
}

}  // namespace ringrun::detail
