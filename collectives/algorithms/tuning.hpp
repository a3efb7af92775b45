// The table that `ringrun tune` writes and --tuning loads. docs/tuning.md gives the format.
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

inline constexpr int kTuningVersion = 2;
inline constexpr std::size_t kMaxTuningBytes = std::size_t{256} << 20;
inline constexpr std::uint64_t kAnySize = std::numeric_limits<std::uint64_t>::max();
// What a call that runs a schedule reports as its algorithm.
inline constexpr std::string_view kScheduleAlgorithm = "schedule";

// A call takes the first rule for its collective, rank count and host count that covers its size,
// which is the larger of a rank's two buffers.
struct TuningRule {
  Collective collective = Collective::all_reduce;
  int ranks = 1;
  int hosts = 1;
  std::uint64_t max_bytes = kAnySize;
  std::string algorithm;
  std::uint64_t min_bytes = 0;
  std::string schedule{};  // one of the table's, which goes before `algorithm` where it fits

  bool covers(Collective called, std::uint64_t bytes) const noexcept {
    return called == collective && bytes >= min_bytes && bytes <= max_bytes;
  }
  friend bool operator==(const TuningRule&, const TuningRule&) = default;
};

struct TableSchedule {
  std::string name;
  std::vector<std::string> placement;  // the host of each rank
  std::string xml;                     // whole lines, not verified yet

  friend bool operator==(const TableSchedule&, const TableSchedule&) = default;
};

struct TuningTable {
  std::vector<TuningRule> rules;
  std::vector<TableSchedule> schedules{};

  friend bool operator==(const TuningTable&, const TuningTable&) = default;
};

// As users write it in a table or a flag: "bcast" or "broadcast", in any letter case.
std::optional<Collective> find_collective(std::string_view name);

// These two throw Fault::invalid_argument, naming the file and the rule.
TuningTable parse_tuning(std::string_view text, const std::string& file_name);
TuningTable load_tuning(const std::string& path);

// In the oldest version of the format that can hold it.
std::string format_tuning(const TuningTable& table);

}  // namespace ringrun::detail
