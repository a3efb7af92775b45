#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ringrun::detail {

// One entry of a hostfile or of a Slurm allocation.
struct Host {
  std::string name;
  int slots = 1;
  std::string user;               // empty: ssh's choice
  std::uint16_t ssh_port = 0;     // 0: ssh's choice
  std::uint16_t daemon_port = 0;  // not 0: reached through a standing daemon
  std::string device;
  std::string ringrun_path;  // empty: where it is on the launcher's host, else on the PATH
  std::map<std::string, std::string> variables;
  bool in_slurm_allocation = false;

  bool operator==(const Host&) const = default;
};

}  // namespace ringrun::detail
