// What `ringrun synth` prints and draws.
#pragma once

#include <string>

#include "collectives/synthesis/synthesizer.hpp"

namespace ringrun::detail::synthesis {

struct Outcome {
  const Network& network;
  const SynthesisRequest& request;
  const Synthesis& synthesis;
  double seconds;
};

void print_outcome(const Outcome& outcome, bool as_json);
std::string plot_link_use(const Outcome& outcome);

}  // namespace ringrun::detail::synthesis
