#include "launcher/modes/doctor/rounds.hpp"

namespace ringrun::detail::tcpbench {

// The circle method of tournaments: one seat stays, and the others turn round it.
std::vector<Round> plan_rounds(int hosts, const std::function<bool(Pair)>& wanted) {
  const int turning = hosts - 1 + hosts % 2;
  std::vector<Round> together;
  std::vector<Round> alone;
  for (int step = 0; step < 2 * turning; ++step) {
    const int turn = step / 2;
    Round round;
    for (int seat = 0; seat <= turning / 2; ++seat) {
      const int left = (turn + seat) % turning;
      const int right = seat == 0 ? turning : (turn - seat + turning) % turning;
      const Pair pair = step % 2 == 0 ? Pair{left, right} : Pair{right, left};
      if (right == hosts || !wanted(pair)) continue;
      round.push_back(pair);
      alone.push_back({pair});
    }
    if (!round.empty()) together.push_back(std::move(round));
  }
  return static_cast<int>(alone.size()) <= 2 * (hosts - 1) ? alone : together;
}

}  // namespace ringrun::detail::tcpbench
