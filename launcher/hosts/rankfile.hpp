// Open MPI's rankfiles, which give each rank its host and its cores.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail {

// Cores by hwloc's logical numbers, which count from 0 within the socket or within the host.
struct CoreRange {
  static constexpr int kWholeHost = -1;
  static constexpr int kLastCore = 1 << 20;  // as `last`: up to the last that there is

  int socket = kWholeHost;
  int first = 0;
  int last = 0;

  bool operator==(const CoreRange&) const = default;
};

using CoreRanges = std::vector<CoreRange>;

// "0-3,8", "1:0-2", "0:*" or "0:1;1:0-2", where a number before ':' is a socket.
CoreRanges parse_core_ranges(std::string_view text, std::string_view what);

struct RankfileEntry {
  std::string host;     // empty for "+nN"
  int host_number = 0;  // the N of "+nN": a position among the job's hosts
  CoreRanges cores;     // empty: not given
};

// Lines of "rank N=HOST [slot=CORES]". The result is indexed by rank, and is never empty.
std::vector<RankfileEntry> parse_rankfile(std::string_view bytes, const std::string& path);

}  // namespace ringrun::detail
