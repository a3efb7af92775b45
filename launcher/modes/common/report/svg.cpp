#include "launcher/modes/common/report/svg.hpp"

#include <fmt/format.h>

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

// `start` is the element's name and its attributes.
std::string shape(std::string_view start, std::string_view tooltip = {}) {
  if (tooltip.empty()) return fmt::format("<{}/>\n", start);
  return fmt::format("<{}><title>{}</title></{}>\n", start, xml_escaped(tooltip),
                     start.substr(0, start.find(' ')));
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
  const auto [x, y] = middle_of_line;
  body_ += fmt::format(
      R"(<text x="{:.1f}" y="{:.1f}" font-size="{:.1f}" fill="{}" text-anchor="{}")", x,
      y + 0.35 * style.size, style.size, style.color, kAnchors.at(std::size_t(style.anchor)));
  if (style.bold) body_ += R"( font-weight="bold")";
  if (style.rotation_degrees != 0) {
    body_ +=
        fmt::format(" transform=\"rotate({:.0f},{:.1f},{:.1f})\"", style.rotation_degrees, x, y);
  }
  body_ += ">" + xml_escaped(text) + "</text>\n";
}

void Svg::rule(Point from, Point to, std::string_view color) {
  body_ += shape(fmt::format(R"(line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" stroke="{}")",
                             from.x, from.y, to.x, to.y, color));
}

void Svg::curve(const std::vector<Point>& points, std::string_view color, bool dashed) {
  std::string path;
  for (const auto [x, y] : points)
    path += fmt::format("{}{:.1f},{:.1f}", path.empty() ? "" : " ", x, y);
  body_ += shape(fmt::format(
      R"(polyline points="{}" fill="none" stroke="{}" stroke-width="2.0" stroke-linejoin="round"{})",
      path, color, dashed ? R"( stroke-dasharray="6,4")" : ""));
}

void Svg::dot(Point center, std::string_view color, std::string_view tooltip) {
  body_ += shape(
      fmt::format(R"(circle cx="{:.1f}" cy="{:.1f}" r="3.2" fill="{}")", center.x, center.y, color),
      tooltip);
}

void Svg::box(const Box& box, std::string_view color, std::string_view tooltip) {
  body_ +=
      shape(fmt::format(R"(rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}")",
                        box.left, box.top, box.width, box.height, color),
            tooltip);
}

std::string Svg::document(double height) const {
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.1f}" height="{1:.1f}")"
                     R"( viewBox="0,0,{0:.1f},{1:.1f}" font-family="Helvetica, Arial, sans-serif">
<title>{2}</title>
<rect width="{0:.1f}" height="{1:.1f}" fill="{3}"/>
{4}</svg>
)",
                     width_, height, xml_escaped(title_), kPaperColor, body_);
}

}  // namespace ringrun::detail
