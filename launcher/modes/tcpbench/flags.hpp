// The flags that `ringrun tcpbench` shares with iperf3.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launcher/modes/common/command_line.hpp"
#include "launcher/start/launch_options.hpp"
#include "tcpbench/output/printer.hpp"
#include "tcpbench/session/client.hpp"

namespace ringrun::detail {

struct TcpbenchFlags {
  enum class Role { both_ends, client, server };

  Role role = Role::both_ends;
  tcpbench::ClientOptions client;  // also has a server's port, family, address and device
  bool one_test = false;
  bool daemon = false;
  std::optional<int> cpu;
  std::string pid_file;
  std::string log_file;
  tcpbench::PrintOptions print;
  std::vector<std::uint64_t> sizes;
  std::string plot_file;
  LaunchOptions launch;
};

// Declares and parses them, and refuses what the role cannot use or what is past a limit.
// Returns nothing after --help or --version.
std::optional<TcpbenchFlags> parse_tcpbench_flags(CommandLine& command);

}  // namespace ringrun::detail
