// Measures one path over IP, from its sending end.
#pragma once

#include "launcher/modes/doctor/facts.hpp"
#include "tcpbench/session/client.hpp"

namespace ringrun::detail::doctor {

// `seconds` is the length of the TCP test. If that fails this throws, and `path` keeps the rest.
void check_path(const tcpbench::ClientOptions& client, double seconds,
                const tcpbench::PollFlag& stop, PathFacts& path);

}  // namespace ringrun::detail::doctor
