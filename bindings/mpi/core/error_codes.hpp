// Error classes and codes. The library's own codes are their classes, and the details of each
// thread's latest error are kept beside them.
#pragma once

#include <string>

namespace ringrun::detail::mpi {

// Returns the text that MPI_Error_string now gives for the code on this thread.
std::string note_latest_error(const char* function, int code, const char* details);

// That text, or for a code without one, its number.
std::string describe_error(int code);

// The value of MPI_LASTUSEDCODE, which changes in place.
const int& last_used_error_code();

}  // namespace ringrun::detail::mpi
