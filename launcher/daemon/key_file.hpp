// The key that a standing daemon shares with those who may run commands through it.
#pragma once

#include <string>

#include "runtime/bootstrap/job_key.hpp"

namespace ringrun::detail {

// Never replaces a file.
void make_key_file(const std::string& path);

// Refuses a key that is short, or that other users can read or change.
control::JobKey read_key_file(const std::string& path);

}  // namespace ringrun::detail
