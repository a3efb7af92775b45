// Simulates schedules, and keeps the best.
#pragma once

#include "collectives/synthesis/synthesizer.hpp"

namespace ringrun::detail::synthesis {

struct Entrant {
  Schedule schedule;  // may be folded
  const Replication& replication;
  std::string method;
  std::optional<int> hops;
  double handicap = 1;  // by this factor it must be quicker than the best so far
};

class Contest {
 public:
  // The winner goes to `result`. All three must outlive this.
  Contest(const Network& network, const SynthesisRequest& request, Synthesis& result)
      : network_(network), request_(request), result_(result) {}

  // Returns its time. Nothing if it cannot be routed or written, does not fit the requested
  // executor, or cannot beat `give_up_us`.
  std::optional<double> enter(Entrant entrant, double give_up_us);

  bool has_winner() const { return has_winner_; }
  bool winner_fits_all() const { return winner_fits_all_; }
  // The winner's time, and a little more for each GPU executor that it does not fit.
  double to_beat_us() const { return to_beat_us_; }
  std::int64_t simulated_messages() const { return simulated_messages_; }

  // Unfolds and verifies the winner, or throws if there is none.
  void finish();

 private:
  const Network& network_;
  const SynthesisRequest& request_;
  Synthesis& result_;
  bool has_winner_ = false;
  bool winner_fits_all_ = false;
  double to_beat_us_ = SimulationOptions{}.give_up_us;
  std::int64_t simulated_messages_ = 0;
  std::string exceeded_;  // the limit of the requested executor that first ruled a schedule out
};

// Whether XML that has so many tags can be read again.
bool is_writable(std::int64_t tags);

}  // namespace ringrun::detail::synthesis
