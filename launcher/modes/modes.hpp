// What `ringrun NAME ...` can do. Each mode has a row in modes.cpp and a folder, in which mode.cpp
// is the entry point and worker.cpp, if there is one, is what runs as the ranks of its job.
#pragma once

#include "launcher/modes/common/mode.hpp"

namespace ringrun::detail {

std::span<const Mode> mode_table();

// `ringrun [options] PROGRAM`, for a line that starts with no mode's name.
ModeFunction run_launch;
ModeFunction run_mpiexec;  // the same under the names mpiexec and mpirun, which have no modes

}  // namespace ringrun::detail
