// A dead rank cannot say where it was.
#pragma once

#include <string>

#include "runtime/control/diagnosis/job_view.hpp"

namespace ringrun::detail::control {

// Where `rank` was, inferred from the other ranks: " during all_reduce #118",
// " after all_reduce #117", " at or before broadcast #9000" if they may have run ahead, or nothing.
std::string infer_place(const JobView& job, int rank);

}  // namespace ringrun::detail::control
