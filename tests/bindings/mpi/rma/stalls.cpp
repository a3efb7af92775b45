// Faulty programs of four ranks. In each, rank 2 is to blame.
#include <unistd.h>

#include "tests/bindings/mpi/rma/cases.hpp"

namespace {

void go_missing() { ::sleep(120); }

MPI_Group group_with(const std::vector<int>& ranks) {
  MPI_Group everyone = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(world, &everyone);
  MPI_Group_incl(everyone, static_cast<int>(ranks.size()), ranks.data(), &group);
  return group;
}

// Rank 1 comes to want the lock of rank 0 while ranks 2 and 3 share it. Only rank 3 lets go.
void keep_lock(MPI_Win window, bool waits_for_the_others) {
  if (rank >= 2) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Barrier(world);
  if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  if (rank == 3) {
    ::usleep(200'000);
    MPI_Win_unlock(0, window);
  }
  if (rank == 2 && !waits_for_the_others) go_missing();
  MPI_Barrier(world);
}

// Rank 1 waits for ranks 2 and 3. Rank 3 is only late.
void omit_post_or_complete(MPI_Win window, bool omits_post) {
  const MPI_Group group = rank == 1 ? group_with({2, 3}) : group_with({1});
  if (rank == 2) go_missing();
  if (rank == 3) ::usleep(200'000);
  if (rank != 0 && (rank == 1) == omits_post) {
    MPI_Win_start(group, 0, window);
    MPI_Win_complete(window);
  } else if (rank != 0) {
    MPI_Win_post(group, 0, window);
    if (rank == 1) MPI_Win_wait(window);
  }
  go_missing();
}

}  // namespace

void stall(std::string_view how) {
  const IntWindow window(Flavor::allocate, 4);
  if (how == "fence") {
    if (rank == 2) go_missing();
    MPI_Win_fence(0, window);
  } else if (how == "free") {
    if (rank != 2) MPI_Win_fence(0, window);
  } else if (how == "range") {
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, rank == 2 ? 4 : rank, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
  } else if (how == "lock" || how == "cycle") {
    keep_lock(window, how == "cycle");
  } else {
    omit_post_or_complete(window, how == "start");
  }
}
