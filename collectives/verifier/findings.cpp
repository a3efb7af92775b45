#include "collectives/verifier/findings.hpp"

namespace ringrun::detail {

void Findings::add(Problem::Kind kind, StepPlace place, const std::string& what) {
  if (full()) return;
  std::string message = place.rank < 0 ? what : name(place) + ": " + what;
  problems_.push_back({kind, place.rank, place.lane, place.step, std::move(message)});
}

std::string Findings::name(StepPlace place) const {
  std::string text = "rank " + std::to_string(place.rank);
  if (place.lane >= 0) text += ", " + lane_word_ + " " + std::to_string(place.lane);
  if (place.step >= 0) text += ", step " + std::to_string(place.step);
  return text;
}

}  // namespace ringrun::detail
