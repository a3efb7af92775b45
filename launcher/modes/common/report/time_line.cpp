#include <algorithm>
#include <cmath>

#include "launcher/modes/common/report/axis.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/svg.hpp"

namespace ringrun::detail {

std::string to_svg(const TimeLine& plot) {
  const Axis axis{"time", plot.unit};
  const auto is_shown = [&](const TimeLine::Bar& bar) {
    return std::size_t(bar.row) < plot.rows.size() && can_show(axis, bar.start) &&
           can_show(axis, bar.end) && bar.start <= bar.end;
  };
  std::vector<double> times;
  for (const TimeLine::Bar& bar : plot.bars) {
    if (is_shown(bar)) times.insert(times.end(), {bar.start, bar.end});
  }

  Svg svg(kPlotWidth, plot.title, plot.subtitle, plot.kinds);
  const auto rows = double(std::max<std::size_t>(plot.rows.size(), 1));
  const double row_height = std::clamp(900 / rows, 4.0, 28.0);
  const double left = kPlotMargin + 8 + widest_name(plot.rows);
  const Box area{left, svg.free_top(), kPlotWidth - 40 - left, rows * row_height};
  const AxisScale across(axis, times, area.left, area.right(), 8);

  for (const double tick : across.ticks()) {
    const double x = across.pixel(tick);
    svg.rule({x, area.top}, {x, area.bottom()}, kGridColor);
    svg.text({x, area.bottom() + 16}, format_in(plot.unit, tick));
  }
  svg.rule({area.left, area.bottom()}, {area.right(), area.bottom()}, kMutedColor);
  const auto name_stride = std::size_t(std::ceil(14 / row_height));
  for (std::size_t row = 0; row < plot.rows.size(); row += name_stride) {
    svg.text({area.left - 8, area.top + (double(row) + 0.5) * row_height},
             short_name(plot.rows[row]), {.anchor = Anchor::end});
  }

  for (const TimeLine::Bar& bar : plot.bars) {
    if (!is_shown(bar)) continue;
    // A hairline parts neighbours, and the shortest bar still shows.
    const double start = across.pixel(bar.start);
    const Box box{start, area.top + (bar.row + 0.12) * row_height,
                  std::max(across.pixel(bar.end) - start - 0.6, 0.6), 0.76 * row_height};
    svg.box(box, series_color(std::size_t(bar.kind)), bar.label);
    if (box.height < 13 || text_width(bar.label, 11) + 4 > box.width) continue;
    svg.text(box.center(), bar.label, {.size = 11, .color = kPaperColor});
  }
  svg.text({area.center().x, area.bottom() + 40}, axis.label, {.size = 13, .color = kInkColor});
  return svg.document(area.bottom() + 40 + kPlotMargin);
}

}  // namespace ringrun::detail
