// The flags that `ringrun tcpbench` shares with iperf3.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "launcher/cli/command_line.hpp"
#include "launcher/cli/launch_options.hpp"
#include "tcpbench/session/client.hpp"

namespace ringrun::detail {

struct TcpbenchFlags {
  enum class Role { both_ends, client, server };

  Role role = Role::both_ends;
  tcpbench::ClientOptions client;  // a server takes its port, family and address from here too
  bool one_test = false;
  double interval_seconds = 1;
  char unit = 'a';
  std::vector<std::uint64_t> sizes;
  std::string plot_file;
  LaunchOptions launch;
};

// Declares and parses them, and refuses what the role cannot use or what is past a limit.
TcpbenchFlags parse_tcpbench_flags(CommandLine& command);

}  // namespace ringrun::detail
