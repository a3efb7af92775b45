// Lists of hosts as users write them. All faults are Fault::invalid_argument, with file and line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

inline constexpr std::size_t kMostHostfileBytes = std::size_t{16} << 20;

struct Hostfile {
  std::vector<Host> hosts;  // never empty; entries that differ only in their slots are merged
  std::vector<std::string> warnings;
};

// JSON, or the text of Open MPI and MPICH. `path` is for messages.
Hostfile parse_hostfile(std::string_view bytes, const std::string& path);

// "a:2,b", as given to --hosts.
Hostfile parse_host_list(std::string_view text);

}  // namespace ringrun::detail
