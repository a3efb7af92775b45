// The table that `ringrun tune` writes and --tuning loads.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/call.hpp"

namespace ringrun::detail {

inline constexpr int kTuningVersion = 1;
inline constexpr std::uint64_t kAnySize = std::numeric_limits<std::uint64_t>::max();

// A call takes the first rule for its collective, rank count and host count that covers its size,
// which is the larger of a rank's two buffers.
struct TuningRule {
  Collective collective = Collective::all_reduce;
  int ranks = 1;
  int hosts = 1;
  std::uint64_t max_bytes = kAnySize;
  std::string algorithm;

  friend bool operator==(const TuningRule&, const TuningRule&) = default;
};

// As users write it in a table or a flag: "bcast" or "broadcast", in any letter case.
std::optional<Collective> find_collective(std::string_view name);

// These two throw Fault::invalid_argument, naming the file and the rule.
std::vector<TuningRule> parse_tuning(std::string_view text, const std::string& file_name);
std::vector<TuningRule> load_tuning(const std::string& path);

std::string format_tuning(std::span<const TuningRule> rules);

}  // namespace ringrun::detail
