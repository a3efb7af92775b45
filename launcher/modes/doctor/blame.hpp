// Finds what a set of bad paths has in common.
#pragma once

#include <vector>

#include "launcher/modes/doctor/facts.hpp"

namespace ringrun::detail::doctor {

using Paths = std::vector<const PathFacts*>;

struct Culprit {
  enum class Kind { host, link, network };

  Kind kind = Kind::host;
  int host = -1;  // of a link, the sender of its first path
  Paths paths;    // the bad ones that it explains
};

// `bad` is a part of `measured`. Each bad path goes to exactly one culprit: a host, if most of its
// paths in one direction are bad and other hosts fare better; else a link; or, if those would be
// many, the network.
std::vector<Culprit> assign_blame(int hosts, const Paths& measured, const Paths& bad);

}  // namespace ringrun::detail::doctor
