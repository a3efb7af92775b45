// What `ringrun bench` and `ringrun tune` ask their workers to measure.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/call.hpp"

namespace ringrun::detail {

class CommandLine;

// The forms of an all-to-all that only `ringrun bench` measures.
enum class Exchange : std::uint8_t {
  none,
  send_receive,  // a tagged message to the next rank, while one comes from the previous
  all_to_all_v,  // blocks of different sizes
};
inline constexpr std::array<std::string_view, 3> kExchangeKeys{"", "sendrecv", "alltoallv"};

struct BenchCall {
  Collective collective = Collective::all_reduce;
  Exchange exchange = Exchange::none;
  std::optional<ReduceOp> op{};  // if it reduces
};

std::string_view key_of(Collective collective, Exchange exchange);

struct BenchSettings {
  std::vector<Collective> collectives{Collective::all_reduce};
  std::vector<Exchange> exchanges{};  // measured after those
  std::vector<std::uint64_t> sizes;   // of the larger of a rank's two buffers, in bytes
  std::string type = "f64";
  std::vector<ReduceOp> ops{ReduceOp::sum};  // empty: all that the type has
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
  DataType data_type() const;
  // Each collective with each operator, and the exchanges. Throws if the type lacks an operator.
  std::vector<BenchCall> calls() const;
  std::size_t count_points() const;
};

void declare_what_to_measure(CommandLine& command, BenchSettings& settings);  // both modes' flags
void declare_how_to_call(CommandLine& command, BenchSettings& settings);      // bench's own
void declare_tuning_rounds(CommandLine& command, BenchSettings& settings);

std::string join_keys(const std::vector<Collective>& collectives);  // "allreduce,bcast"

// The workers' command line, which has the flags of all three.
std::vector<std::string> worker_command(const BenchSettings& settings);

}  // namespace ringrun::detail
