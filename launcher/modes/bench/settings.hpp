// What `ringrun bench` and `ringrun tune` ask their workers to measure.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collectives/call.hpp"

namespace ringrun::detail {

class CommandLine;

struct BenchSettings {
  std::vector<Collective> collectives{Collective::all_reduce};
  std::vector<std::uint64_t> sizes;  // of the larger of a rank's two buffers, in bytes
  std::string type = "f64";
  std::string op = "sum";
  std::string memory = "heap";
  int root = 0;
  bool in_place = false;
  double seconds = 0.1;   // for each measurement
  int iterations = 0;     // 0: as many as fit in that time
  int warm_up_calls = 3;  // at the least
  int tuning_rounds = 0;  // not 0: measure every algorithm, this many times in turn

  // A barrier has no size.
  std::vector<std::uint64_t> sizes_of(Collective collective) const {
    return collective == Collective::barrier ? std::vector<std::uint64_t>{0} : sizes;
  }
  std::size_t count_points() const;
};

void declare_what_to_measure(CommandLine& command, BenchSettings& settings);  // both modes' flags
void declare_how_to_call(CommandLine& command, BenchSettings& settings);      // bench's own
void declare_tuning_rounds(CommandLine& command, BenchSettings& settings);

std::string join_keys(const std::vector<Collective>& collectives);  // "allreduce,bcast"

// The workers' command line, which has the flags of all three.
std::vector<std::string> worker_command(const BenchSettings& settings);

}  // namespace ringrun::detail
