#include "launcher/modes/doctor/baseline.hpp"

#include <fmt/format.h>

#include <climits>
#include <cmath>
#include <limits>
#include <optional>

#include "base/json.hpp"
#include "tcpbench/protocol/json.hpp"

namespace ringrun::detail::doctor {
namespace {

using tcpbench::Json;

constexpr const char* kBaselineFormat = "ringrun doctor baseline";
constexpr int kBaselineVersion = 1;

double rate_in(const std::optional<JsonField>& field) {
  return field ? field->number(0, std::numeric_limits<double>::max()) : 0;
}

}  // namespace

std::string baseline_text(const Examination& examination) {
  Json paths = Json::array();
  for (const PathFacts& path : examination.paths) {
    if (!path.error.empty()) continue;
    paths.push_back(
        {{"from", examination.hosts[path.from].name},
         {"to", examination.hosts[path.to].name},
         {"tcp_bits_per_second", std::llround(path.bits_per_second)},
         {"rdma_bits_per_second", std::llround(path.rdma.bits_per_second)},
         {"link_bits_per_second", std::llround(examination.link_bits_per_second(path))}});
  }
  const Json document{{"format", kBaselineFormat}, {"version", kBaselineVersion}, {"paths", paths}};
  return tcpbench::to_text(document, 2) + "\n";
}

Baseline parse_baseline(std::string_view text, const std::string& file) {
  const JsonField root = JsonField::parse(text, file);
  const auto format = root.find("format");
  if (!format || format->spelling() != kBaselineFormat)
    root.refuse("is not a baseline", "make one with `ringrun doctor --save FILE`");
  if (const int version = root.at("version").integer(0, INT_MAX); version != kBaselineVersion)
    root.refuse(fmt::format("has version {}", version), "use a newer ringrun");
  Baseline baseline;
  for (const JsonField& path : root.at("paths").items()) {
    const BaselineRates rates{rate_in(path.at("tcp_bits_per_second")),
                              rate_in(path.find("rdma_bits_per_second")),
                              rate_in(path.find("link_bits_per_second"))};
    if (!baseline.try_emplace({path.at("from").text(), path.at("to").text()}, rates).second)
      path.refuse("repeats an earlier path", "keep one");
  }
  return baseline;
}

}  // namespace ringrun::detail::doctor
