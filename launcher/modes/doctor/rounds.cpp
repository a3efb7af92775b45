#include "launcher/modes/doctor/rounds.hpp"

namespace ringrun::detail::doctor {

// A round-robin tournament by the circle method: one position is fixed, and the others rotate.
std::vector<Round> plan_rounds(int hosts, const std::function<bool(Pair)>& wanted) {
  const int rotating = hosts - 1 + hosts % 2;
  std::vector<Round> together;
  std::vector<Round> alone;
  for (int step = 0; step < 2 * rotating; ++step) {
    const int turn = step / 2;
    Round round;
    for (int position = 0; position <= rotating / 2; ++position) {
      const int left = (turn + position) % rotating;
      const int right = position == 0 ? rotating : (turn - position + rotating) % rotating;
      const Pair pair = step % 2 == 0 ? Pair{left, right} : Pair{right, left};
      if (right == hosts || !wanted(pair)) continue;
      round.push_back(pair);
      alone.push_back({pair});
    }
    if (!round.empty()) together.push_back(std::move(round));
  }
  return static_cast<int>(alone.size()) <= 2 * (hosts - 1) ? alone : together;
}

}  // namespace ringrun::detail::doctor
