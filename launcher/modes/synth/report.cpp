#include "launcher/modes/synth/report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "collectives/msccl/xml.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/plot.hpp"
#include "launcher/modes/common/report/table.hpp"

namespace ringrun::detail::synthesis {
namespace {

using Json = nlohmann::ordered_json;
using std::to_string;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json outcome_document(const Outcome& outcome) {
  const Synthesis& made = outcome.synthesis;
  Json executors = Json::array();
  for (const ExecutorFit& fit : fit_gpu_executors(made.schedule)) {
    executors.push_back({{"executor", fit.executor},
                         {"fits", fit.exceeded.empty()},
                         {"exceeded", fit.exceeded.empty() ? Json() : Json(fit.exceeded)}});
  }
  return {{"collective", key_of(outcome.request.collective)},
          {"ranks", outcome.network.ranks()},
          {"bytes", outcome.request.bytes},
          {"predicted_us", made.prediction.time_us},
          {"lower_bound_us", made.lower_bound_us},
          {"ring_us", or_null(made.ring_us)},
          {"synthesis_seconds", outcome.seconds},
          {"time_limit_reached", made.cut_short},
          {"method", made.method},
          {"chunks_per_block", made.schedule.ranks[0].chunks_per_block},
          {"hops", or_null(made.hops)},
          {"gpu_executors", executors}};
}

std::string headline(const Outcome& outcome) {
  return fmt::format("{} of {} on {} ranks", key_of(outcome.request.collective),
                     format_bytes(outcome.request.bytes), outcome.network.ranks());
}

std::string times_table(const Outcome& outcome) {
  const Synthesis& made = outcome.synthesis;
  Table table({{headline(outcome), Align::left}, {"time"}, {"rate"}, {"of the bound"}});
  const auto add = [&](const char* name, double time_us) {
    table.add_row({name, format_microseconds(time_us),
                   format_bytes_per_second(double(outcome.request.bytes) / time_us * 1e6),
                   time_us > 0 ? format_fixed(100 * made.lower_bound_us / time_us, 1) + "%" : "-"});
  };
  add("predicted", made.prediction.time_us);
  add("lower bound", made.lower_bound_us);
  if (made.ring_us) {
    add("best ring", *made.ring_us);
  } else {
    table.add_row({"best ring", "none"});
  }
  return table.text();
}

std::string details_table(const Outcome& outcome) {
  const Synthesis& made = outcome.synthesis;
  const SearchCounts& counts = made.counts;
  Table table({{"method", Align::left}, {made.method, Align::left}});
  table.add_row({"chunks in a block", to_string(made.schedule.ranks[0].chunks_per_block)});
  if (made.hops) table.add_row({"most hops", to_string(*made.hops)});
  const double log10 = counts.log10_symmetries;
  table.add_row({"symmetries", fmt::format("{} (orbits of ranks: {}, images of a tree: {})",
                                           log10 < 9 ? format_fixed(std::pow(10, log10), 0)
                                                     : "10^" + format_fixed(log10, 0),
                                           counts.rank_orbits, counts.replicas)});
  table.add_row(
      {"searched",
       fmt::format("{} sketches, {} forests, {} sub-demands in {} classes, {} simulations",
                   counts.sketches, counts.forests, counts.sub_demands, counts.sub_demand_classes,
                   counts.simulations)});
  for (const ExecutorFit& fit : fit_gpu_executors(made.schedule)) {
    table.add_row({fmt::format("limits of {}", fit.executor),
                   fit.exceeded.empty() ? "met" : "exceeded: " + fit.exceeded});
  }
  table.add_row(
      {"synthesis time", fmt::format("{} s{}", format_significant(outcome.seconds),
                                     made.cut_short ? ", cut short by --time-limit" : "")});
  return table.text();
}

std::string class_of(const Topology& topology, const TopologyLink& link) {
  const auto end = [&](int node) { return node < topology.ranks ? "rank" : "switch"; };
  return fmt::format("{} to {}, {}", end(link.from), end(link.to),
                     format_bytes_per_second(link.bytes_per_us * 1e6));
}

}  // namespace

void print_outcome(const Outcome& outcome, bool as_json) {
  if (as_json) return print_json(outcome_document(outcome));
  print_text(times_table(outcome) + "\n" + details_table(outcome));
}

std::string plot_link_use(const Outcome& outcome) {
  constexpr std::size_t kIntervals = 120;
  constexpr std::size_t kMostRows = 64;
  const Topology& topology = outcome.network.topology();
  const Prediction& predicted = outcome.synthesis.prediction;
  const double interval_us = predicted.simulated_us / kIntervals;
  Prediction sampled =
      simulate(outcome.network, outcome.synthesis.schedule,
               block_bytes(outcome.request, topology.ranks),
               {.sample_us = interval_us, .replication = &outcome.synthesis.replication})
          .value_or(Prediction{});
  sampled.link_use.resize(topology.links.size());

  // A row for each link if there are few, and else for each class of links, or for all.
  const auto short_name = [&](int node) {
    return node < topology.ranks ? to_string(node) : topology.switches[node - topology.ranks];
  };
  std::map<std::pair<double, std::string>, std::vector<std::size_t>> rows;
  for (int detail = 2; detail >= 0 && (rows.empty() || rows.size() > kMostRows); --detail) {
    rows.clear();
    for (std::size_t id = 0; id < topology.links.size(); ++id) {
      const TopologyLink& link = topology.links[id];
      std::pair<double, std::string> row{0, "all links"};
      if (detail == 1) row = {-link.bytes_per_us, class_of(topology, link)};
      if (detail == 2)
        row = {id, fmt::format("{} to {}", short_name(link.from), short_name(link.to))};
      rows[row].push_back(id);
    }
  }

  HeatMap map{.title = "Link use: " + headline(outcome),
              .subtitle = "Share of the time that a link is busy; simulated",
              .row_label = "link",
              .column_label = "time"};
  if (predicted.simulated_tiles < predicted.tiles) {
    map.subtitle += fmt::format(" for {} of {} tiles", predicted.simulated_tiles, predicted.tiles);
  }
  for (std::size_t at = 0; at < kIntervals; ++at) {
    map.columns.push_back(format_microseconds(double(at) * interval_us));
  }
  for (const auto& [row, links] : rows) {
    map.rows.push_back(row.second);
    std::vector<double>& shares = map.values.emplace_back(kIntervals);
    for (const std::size_t id : links) {
      sampled.link_use[id].resize(kIntervals);
      for (std::size_t at = 0; at < kIntervals; ++at) {
        shares[at] += sampled.link_use[id][at] / double(links.size());
      }
    }
  }
  return to_svg(map);
}

}  // namespace ringrun::detail::synthesis
