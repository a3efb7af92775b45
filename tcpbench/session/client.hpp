#pragma once

#include <string>

#include "tcpbench/session/report.hpp"

namespace ringrun::detail::tcpbench {

struct ClientOptions {
  std::string host;
  std::uint16_t port = kDefaultPort;
  int family = AF_UNSPEC;
  std::string bind_host;
  std::string password;  // see ServerOptions
  Parameters parameters;
  // How long a timed test waits for the bytes that were under way at its end.
  double drain_seconds = 3;
  std::string device;                 // empty: any interface
  std::uint16_t first_data_port = 0;  // the streams take this port and the next ones; 0 is any
  std::optional<double> connect_seconds;
};

// Runs one test. A failure is returned in TestReport::error, with what was measured until then.
TestReport run_client(const ClientOptions& options, const Observer& observer, const PollFlag& stop);

}  // namespace ringrun::detail::tcpbench
