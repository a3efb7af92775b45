// Where the ranks' time went, as --report gives it.
#pragma once

#include <string>
#include <vector>

namespace ringrun::detail::control {

struct RankAccount {
  int rank = 0;
  std::string host;
  double seconds = 0;  // from its process's start to its end, or until now
  double waited_seconds = 0;
  double kept_waiting_seconds = 0;  // how long a typical other rank waited for it
};

struct Accounts {
  std::vector<RankAccount> ranks;  // all of them, in order
  std::vector<int> stragglers;     // rising
};

}  // namespace ringrun::detail::control
