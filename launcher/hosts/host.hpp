#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ringrun::detail {

inline constexpr int kMostHosts = 1 << 16;
inline constexpr int kMostRanks = 1 << 20;

using Environment = std::map<std::string, std::string>;

// One entry of a hostfile or of a Slurm allocation.
struct Host {
  std::string name;
  int slots = 1;
  int max_slots = kMostRanks;
  std::string user;               // empty: ssh's choice
  std::uint16_t ssh_port = 0;     // 0: ssh's choice
  std::uint16_t daemon_port = 0;  // not 0: reached through a standing daemon
  std::string device;
  std::string ringrun_path;  // empty: where it is on the launcher's host, else on the PATH
  Environment variables;
  bool in_slurm_allocation = false;
};

enum class Route { fork, ssh, standing_daemon, slurm };

// Asks no name server: only localhost and this machine's own name and addresses are forked.
Route route_to(const Host& host);

std::string this_host_name();

}  // namespace ringrun::detail
