// The runtime, which MPI_COMM_WORLD and all sessions share.
#pragma once

#include <string_view>

#include "bindings/mpi/core/info.hpp"

namespace ringrun::detail::mpi {

// The first user joins the job. Returns the thread level that this user gets.
int acquire_runtime(int thread_level);

enum class RuntimeUser { world, session };
// After the last user, the process leaves the job: at once if it has called MPI_Finalize, and
// otherwise when it exits, since it may open another session or call MPI_Init.
void release_runtime(RuntimeUser user);

// The name of an MPI_THREAD_ constant, or an empty text.
std::string_view name_of_thread_level(int level);

// What MPI_INFO_ENV holds.
Hints describe_environment(int argc, char** argv);

}  // namespace ringrun::detail::mpi
