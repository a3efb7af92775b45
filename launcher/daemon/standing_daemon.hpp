#pragma once

#include <cstdint>
#include <string>

#include "runtime/bootstrap/job_key.hpp"

namespace ringrun::detail {

// Stands in for sshd: starts a job's daemon for each launcher that holds the key. Returns after
// SIGTERM or SIGINT, when its jobs have ended. An empty address means all, and port 0 any.
void serve_launchers(const std::string& address, std::uint16_t port, const control::JobKey& key);

}  // namespace ringrun::detail
