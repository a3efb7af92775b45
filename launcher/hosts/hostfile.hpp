// Lists of hosts as users write them. All faults are Fault::invalid_argument, with file and line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

inline constexpr std::size_t kMostHostfileBytes = std::size_t{16} << 20;

// An entry's share of the ranks.
struct Turn {
  int host = 0;  // an index into Hostfile::hosts
  int slots = 0;
};

struct Hostfile {
  std::vector<Host> hosts;   // entries that differ only in their slots are merged
  std::vector<Turn> turns;   // one for each entry but the spares, in order
  std::vector<Host> spares;  // they are not among `hosts`
  std::vector<std::string> warnings;
};

// Refuses a list with no entry, or with spares alone.
Hostfile merge_entries(const std::vector<Host>& entries);

// JSON, or the text of Open MPI and MPICH. `path` is for messages.
Hostfile parse_hostfile(std::string_view bytes, const std::string& path);
Hostfile read_hostfile(const std::string& path);

// "a:2,b", as given to --hosts.
Hostfile parse_host_list(std::string_view text);

}  // namespace ringrun::detail
