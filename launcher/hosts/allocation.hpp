// The hosts that a batch system has given to this job, read from its variables and files.
#pragma once

#include <string>
#include <string_view>

#include "launcher/hosts/hostfile.hpp"

namespace ringrun::detail {

// Grid Engine's PE_HOSTFILE: lines of "HOST SLOTS QUEUE PROCESSORS". `path` is for messages.
Hostfile parse_grid_engine_hosts(std::string_view bytes, const std::string& path);

// LSF's LSB_MCPU_HOSTS: "HOST SLOTS HOST SLOTS ...".
Hostfile parse_lsf_hosts(std::string_view text);

// From a variable that names a hostfile, or else from Slurm, PBS, LSF or Grid Engine. It has no
// hosts if the environment names none.
Hostfile hosts_from_environment();

}  // namespace ringrun::detail
