// mpi_recovery CASE [ARGUMENT...]
#include <unistd.h>

#include <unistd.h>

#include <cstdlib>
#include <numeric>
#include <string_view>

#include "tests/bindings/mpi/recovery/cases.hpp"

std::vector<int> lost_members_of(MPI_Comm comm) {
  MPI_Group lost = MPI_GROUP_NULL;
  MPI_Group all = MPI_GROUP_NULL;
  int count = 0;
  EXPECT(MPIX_Comm_get_failed(comm, &lost) == MPI_SUCCESS);
  MPI_Comm_group(world, &all);
  MPI_Group_size(lost, &count);
  std::vector<int> places(count), ranks(count);
  std::iota(places.begin(), places.end(), 0);
  MPI_Group_translate_ranks(lost, count, places.data(), all, ranks.data());
  MPI_Group_free(&lost);
  MPI_Group_free(&all);
  return ranks;
}

void await_losses(int count) {
  while (std::ssize(lost_members_of(world)) < count) ::usleep(1000);
}

void meet(MPI_Comm comm) {
  int flag = 1;
  MPIX_Comm_agree(comm, &flag);
}

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  if (name != "fatal") MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  if (name == "messages") {
    check_messages_after_loss();
  } else if (name == "revocation") {
    check_revocation();
  } else if (name == "agreements") {
    check_agreements();
  } else if (name == "two_groups") {
    check_two_groups();
  } else if (name == "windows") {
    check_windows();
  } else if (name == "files") {
    check_files(argv[2]);
  } else if (name == "deserted" || name == "slow_worker") {
    meet();
    if (rank == 2) die();
    await_losses(1);
    MPIX_Comm_failure_ack(world);
    MPI_Comm survivors = MPI_COMM_NULL;
    if (name == "deserted" && rank != 0) MPIX_Comm_shrink(world, &survivors);
    if (name == "slow_worker" && rank == 3) ::sleep(60);
    if (name == "slow_worker")
      MPI_Recv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 0, world, MPI_STATUS_IGNORE);
  } else if (name == "timing") {
    time_shrinking();
  } else if (name == "storm" || name == "siege") {
    std::vector<int> victims;
    for (int index = 3; index < argc; ++index) victims.push_back(std::atoi(argv[index]));
    weather_storm(std::atoi(argv[2]), victims, name == "storm");
  } else {
    EXPECT(name == "fatal" || name == "hopeless");
    meet();
    if (rank == 2) die();
    EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Barrier(world));
    return 3;
  }
  EXPECT(MPI_Finalize() == MPI_SUCCESS);
  std::puts("survived");
}
