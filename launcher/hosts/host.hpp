#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace ringrun::detail {

inline constexpr int kMostHosts = 1 << 16;
inline constexpr int kMostRanks = 1 << 20;

using Environment = std::map<std::string, std::string>;

// One entry of a hostfile or of an allocation.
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
  bool slots_are_given = false;  // by the user or a batch system, and not by default
  bool is_spare = false;

  // Entries with equal settings are one host.
  using Settings = std::tuple<std::string, std::string, std::uint16_t, std::uint16_t, std::string,
                              std::string, Environment>;
  Settings settings() const {
    return {name, user, ssh_port, daemon_port, device, ringrun_path, variables};
  }
};

enum class StartMethod { fork, ssh, standing_daemon, slurm };

// It does no DNS lookup: `fork` is only for localhost and this machine's own name and addresses.
StartMethod start_method(const Host& host);
bool is_this_host(const Host& host);  // however it is reached

// A host that has ranks.
struct JobHost {
  const Host* host = nullptr;
  StartMethod method = StartMethod::fork;
  std::vector<int> ranks;

  std::string describe() const;  // "host h2 (ranks 2-3)"
};

}  // namespace ringrun::detail
