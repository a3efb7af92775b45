// Finds the requests of an array that can end. Completing a long array bit by bit takes linear time
// in all, whatever the order in which its messages come.
#pragma once

#include <mpi.h>

#include <span>

namespace ringrun::detail::mpi {

enum class Wanted { any, some };

struct FoundRequests {
  bool has_active = false;
  std::span<const int> indices;  // ascending; they last until this thread's next search
};

// A wrong handle is found as if its request could end, and so is any request of a failed job.
FoundRequests find_ready(std::span<const MPI_Request> handles, Wanted wanted, bool blocks);
bool are_all_ready(std::span<const MPI_Request> handles);

// The usual answer to a program that polls a few requests: after a pass of progress, some are
// active and none can end. It is quicker than find_ready(), which must follow if it returns false.
bool are_few_and_pending(std::span<const MPI_Request> handles);

}  // namespace ringrun::detail::mpi
