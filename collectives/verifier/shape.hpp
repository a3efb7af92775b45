// The checks of single steps. Later checks rely on them to keep every index in range.
#pragma once

#include "collectives/verifier/findings.hpp"

namespace ringrun::detail {

constexpr bool is_peer_buffer(Place place) {
  return place == Place::peer_input || place == Place::peer_output;
}

// The rank whose memory an operand of a step of `rank` names.
constexpr int owner_of(const Operand& operand, int rank) {
  return is_peer_buffer(operand.place) || uses_board(operand.place) ? operand.peer : rank;
}

bool has_step(const RankSchedule& rank, StepRef ref);

// Whether the caller on `rank` passes that buffer at all.
bool has_input(const Schedule& schedule, int rank);
bool has_output(const Schedule& schedule, int rank);

void check_shape(const Schedule& schedule, Findings& findings);

}  // namespace ringrun::detail
