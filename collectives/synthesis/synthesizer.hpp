// Makes a schedule for a network: docs/synthesis.md describes the method.
#pragma once

#include <array>
#include <optional>

#include "collectives/synthesis/coarse_search.hpp"
#include "collectives/synthesis/simulator.hpp"

namespace ringrun::detail::synthesis {

inline constexpr std::array kSynthesized{Collective::all_gather, Collective::reduce_scatter,
                                         Collective::all_reduce, Collective::all_to_all,
                                         Collective::broadcast};

struct SynthesisRequest {
  Collective collective = Collective::all_gather;
  std::uint64_t bytes = 0;  // of the larger of a rank's two buffers
  int root = 0;
  double time_limit_seconds = 240;
  ShowProgress show = [](std::string_view, double, double) {};
  std::string executor{};  // one of kExecutorKeys, whose limits the schedule must meet; or empty
};

struct SearchCounts {
  double log10_symmetries = 0;
  int rank_orbits = 0;
  int replicas = 0;  // of each tree
  int sketches = 0;
  int forests = 0;
  int sub_demands = 0;
  int sub_demand_classes = 0;
  int simulations = 0;
};

struct Synthesis {
  Schedule schedule;        // verified, in MSCCL's steps
  Replication replication;  // symmetries that it has
  std::string method;
  std::optional<int> hops;  // the most sends in a row; not known of a built-in algorithm
  Prediction prediction;
  double lower_bound_us = 0;
  std::optional<double> ring_us;
  SearchCounts counts;
  bool cut_short = false;  // by the time limit
};

double block_bytes(const SynthesisRequest& request, int ranks);

Synthesis synthesize(const Network& network, const SynthesisRequest& request);

}  // namespace ringrun::detail::synthesis
