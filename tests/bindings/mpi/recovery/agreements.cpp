// Agreeing, shrinking and making communicators while ranks are lost.
#include "tests/bindings/mpi/recovery/cases.hpp"

namespace {

int sum_of_world_ranks(MPI_Comm comm) {
  int sum = -1;
  EXPECT(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
  return sum;
}

MPI_Group world_without(std::vector<int> ranks) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group rest = MPI_GROUP_NULL;
  MPI_Comm_group(world, &all);
  MPI_Group_excl(all, int(ranks.size()), ranks.data(), &rest);
  MPI_Group_free(&all);
  return rest;
}

}  // namespace

void check_agreements() {
  int flag = ~(1 << rank);
  EXPECT(MPIX_Comm_agree(world, &flag) == MPI_SUCCESS && flag == ~0b1111);
  if (rank == 0) die();

  flag = ~(1 << rank);
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPIX_Comm_agree(world, &flag));
  EXPECT(flag == ~0b1110 && lost_members_of(world) == std::vector{0});
  if (rank != 3) MPIX_Comm_failure_ack(world);
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPIX_Comm_agree(world, &flag));
  MPIX_Comm_failure_ack(world);
  MPI_Request request = MPI_REQUEST_NULL;
  flag = rank == 2 ? 5 : 7;
  EXPECT(MPIX_Comm_iagree(world, &flag, &request) == MPI_SUCCESS);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && flag == 5);

  MPI_Comm made = MPI_COMM_NULL;
  MPI_Group group = world_without({});
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Comm_create_group(world, group, 1, &made));
  MPI_Group_free(&group);
  group = world_without({0});
  EXPECT(MPI_Comm_create_group(world, group, 1, &made) == MPI_SUCCESS);
  EXPECT(sum_of_world_ranks(made) == 6);
  MPI_Comm_free(&made);
  MPI_Group_free(&group);

  meet();
  if (rank == 2) die();  // while the others shrink
  EXPECT(MPIX_Comm_shrink(world, &made) == MPI_SUCCESS && size_of(made) == 2);
  EXPECT(sum_of_world_ranks(made) == 4 && (lost_members_of(world) == std::vector{0, 2}));
  MPI_Comm_free(&made);

  MPIX_Comm_revoke(world);
  group = world_without({0, 2});
  EXPECT(MPI_Comm_create_from_group(group, "rest", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made) ==
         MPI_SUCCESS);
  EXPECT(sum_of_world_ranks(made) == 4);
  MPI_Group_free(&group);
}

// The even ranks are one group, and the odd ones the other.
void check_two_groups() {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_split(world, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, world, 1 - rank % 2, 0, &both);
  meet();
  if (rank == 1) die();

  int sum = 0;
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, both));
  MPIX_Comm_failure_ack(both);
  int flag = ~(1 << rank);
  EXPECT(MPIX_Comm_agree(both, &flag) == MPI_SUCCESS && flag == (rank == 3 ? ~0b0101 : ~0b1000));
  MPI_Comm made = MPI_COMM_NULL;
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Intercomm_create(half, 0, world, 1 - rank % 2, 0, &made));
  EXPECT(MPIX_Comm_shrink(both, &made) == MPI_SUCCESS);
  EXPECT(sum_of_world_ranks(made) == (rank == 3 ? 2 : 3));
  for (MPI_Comm* comm : {&half, &both, &made}) EXPECT(MPI_Comm_free(comm) == MPI_SUCCESS);
}

// From just before the last rank dies to the end of the survivors' first collective.
void time_shrinking() {
  meet();
  const double start_seconds = MPI_Wtime();
  if (rank == size - 1) die();
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Barrier(world));
  MPI_Comm survivors = MPI_COMM_NULL;
  EXPECT(MPIX_Comm_shrink(world, &survivors) == MPI_SUCCESS && size_of(survivors) == size - 1);
  EXPECT(MPI_Barrier(survivors) == MPI_SUCCESS);
  double seconds = MPI_Wtime() - start_seconds;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, survivors);
  if (rank == 0) std::printf("%d ranks shrank in %.3f s\n", size, seconds);
}
