#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "launcher/modes/common/report/axis.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/svg.hpp"

namespace ringrun::detail {
namespace {

constexpr double kHeatLabelPitch = 14;  // names that would be closer are thinned out

// From pale at 0 to dark blue at 1.
std::string heat_color(double fraction) {
  constexpr std::array<std::array<double, 3>, 3> kStops{
      {{255, 247, 204}, {65, 182, 196}, {20, 44, 120}}};
  const std::size_t below = fraction < 0.5 ? 0 : 1;
  const double part = fraction * 2 - double(below);
  const auto channel = [&](int index) {
    return std::lround(std::lerp(kStops[below][index], kStops[below + 1][index], part));
  };
  return fmt::format("#{:02x}{:02x}{:02x}", channel(0), channel(1), channel(2));
}

double cell_value(const HeatMap& plot, std::size_t row, std::size_t column) {
  const bool is_given = row < plot.values.size() && column < plot.values[row].size();
  return is_given && can_show({}, plot.values[row][column]) ? plot.values[row][column] : NAN;
}

void draw_color_key(Svg& svg, const Box& key, Unit unit, double least, double most) {
  constexpr int kSteps = 40;
  const double step_height = key.height / kSteps;
  for (int step = 0; step < kSteps; ++step) {
    svg.box({key.left, key.top + step * step_height, key.width, step_height + 0.6},
            heat_color(1 - step / (kSteps - 1.0)));
  }
  for (const double fraction : {0.0, 0.5, 1.0}) {
    svg.text({key.right() + 8, key.bottom() - fraction * key.height},
             format_in(unit, std::lerp(least, most, fraction)), {.anchor = Anchor::start});
  }
}

// Returns the height that the columns' names take below the grid.
double draw_heat_names(Svg& svg, const HeatMap& plot, const Box& grid, Point cell) {
  const auto stride = [](double pitch) { return std::size_t(std::ceil(kHeatLabelPitch / pitch)); };
  for (std::size_t row = 0; row < plot.rows.size(); row += stride(cell.y)) {
    svg.text({grid.left - 8, grid.top + (double(row) + 0.5) * cell.y}, short_name(plot.rows[row]),
             {.anchor = Anchor::end});
  }
  const double widest = widest_name(plot.columns);
  const bool is_upright = widest + 6 > cell.x;
  for (std::size_t column = 0; column < plot.columns.size(); column += stride(cell.x)) {
    svg.text({grid.left + (double(column) + 0.5) * cell.x, grid.bottom() + (is_upright ? 8 : 14)},
             short_name(plot.columns[column]),
             is_upright ? TextStyle{.anchor = Anchor::end, .rotation_degrees = -90} : TextStyle{});
  }
  return is_upright ? widest + 12 : 24;
}

}  // namespace

std::string to_svg(const HeatMap& plot) {
  const auto rows = double(std::max<std::size_t>(plot.rows.size(), 1));
  const auto columns = double(std::max<std::size_t>(plot.columns.size(), 1));
  const Point cell{std::clamp(720 / columns, 3.0, 110.0), std::clamp(600 / rows, 3.0, 56.0)};
  const double left = kPlotMargin + 28 + widest_name(plot.rows);
  const double wanted_width =
      std::max({left + columns * cell.x + 140, text_width(plot.title, 17) + 2 * kPlotMargin + 1,
                text_width(plot.subtitle) + 2 * kPlotMargin + 1});
  Svg svg(std::min(wanted_width, left + columns * cell.x + kPlotWidth), plot.title, plot.subtitle);
  const Box grid{left, svg.free_top(), columns * cell.x, rows * cell.y};

  // The scale starts at 0, so that small differences do not look large.
  double least = 0;
  double most = 0;
  for (std::size_t row = 0; row < plot.rows.size(); ++row) {
    for (std::size_t column = 0; column < plot.columns.size(); ++column) {
      least = std::fmin(least, cell_value(plot, row, column));
      most = std::fmax(most, cell_value(plot, row, column));
    }
  }
  if (most == least) most = least + 1;

  const double gap = std::min(cell.x, cell.y) > 12 ? 2 : 0;
  for (std::size_t row = 0; row < plot.rows.size(); ++row) {
    for (std::size_t column = 0; column < plot.columns.size(); ++column) {
      const Box box{grid.left + double(column) * cell.x, grid.top + double(row) * cell.y,
                    cell.x - gap, cell.y - gap};
      const double value = cell_value(plot, row, column);
      if (std::isnan(value)) {
        svg.box(box, kGridColor);
        continue;
      }
      const double fraction = (value - least) / (most - least);
      const std::string figure = format_in(plot.unit, value);
      svg.box(box, heat_color(fraction),
              fmt::format("{}, {}: {}", plot.rows[row], plot.columns[column], figure));
      if (text_width(figure) > box.width || box.height < kHeatLabelPitch) continue;
      svg.text(box.center(), figure, {.color = fraction > 0.62 ? kPaperColor : kInkColor});
    }
  }

  const Box key{grid.right() + 22, grid.top, 14, std::clamp(grid.height - gap, 54.0, 240.0)};
  draw_color_key(svg, key, plot.unit, least, most);
  const double label_y = grid.bottom() + draw_heat_names(svg, plot, grid, cell) + 14;
  svg.text({grid.center().x, label_y}, plot.column_label, {.size = 13, .color = kInkColor});
  svg.text({kPlotMargin + 4, grid.center().y}, plot.row_label,
           {.size = 13, .color = kInkColor, .rotation_degrees = -90});
  return svg.document(std::max(label_y, key.bottom()) + kPlotMargin);
}

}  // namespace ringrun::detail
