#include "collectives/verifier/findings.hpp"

#include <fmt/format.h>

namespace ringrun::detail {

void Findings::add(Problem::Kind kind, StepPlace place, const std::string& what) {
  if (full()) return;
  std::string message = place.rank < 0 ? what : fmt::format("{}: {}", name(place), what);
  problems_.push_back({kind, place.rank, place.lane, place.step, std::move(message)});
}

std::string Findings::name(StepPlace place) const {
  std::string text = fmt::format("rank {}", place.rank);
  if (place.lane >= 0) text += fmt::format(", {} {}", lane_word_, place.lane);
  if (place.step >= 0) text += fmt::format(", step {}", place.step);
  return text;
}

}  // namespace ringrun::detail
