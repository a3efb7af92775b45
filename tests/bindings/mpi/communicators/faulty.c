/* faulty FAULT: on four ranks, rank 1 commits the fault. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static const char* fault = "";
static int rank = 0;
static int values[12];
static int results[48];

static int is(const char* name) { return strcmp(fault, name) == 0; }
static int starts(const char* prefix) { return strncmp(fault, prefix, strlen(prefix)) == 0; }
static int commits(const char* name) { return rank == 1 && is(name); }

/* Rank 1 never comes back from this fault. */
static int has_late_rank(const char* name) {
  while (commits(name)) pause();
  return is(name);
}

static MPI_Group group_of(int first, int last, int stride) {
  int range[1][3] = {{first, last, stride}};
  MPI_Group all;
  MPI_Group group;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_range_incl(all, 1, range, &group);
  return group;
}

static void create(void) {
  const int length = 4;
  const int periodic = commits("periods");
  MPI_Comm made;
  MPI_Request request;
  if (has_late_rank("late_dup")) MPI_Comm_dup(WORLD, &made);
  if (has_late_rank("late_idup")) {
    MPI_Comm_idup(WORLD, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (has_late_rank("late_create_group")) MPI_Comm_create_group(WORLD, group_of(1, 3, 1), 0, &made);
  if (commits("gather_for_dup")) {
    MPI_Allgather(values, 10, MPI_INT, results, 10, MPI_INT, WORLD);
  } else if (commits("split_for_dup")) {
    MPI_Comm_split(WORLD, 0, 0, &made);
  } else if (is("gather_for_dup") || is("split_for_dup")) {
    MPI_Comm_dup(WORLD, &made);
  }
  if (is("group")) MPI_Comm_create(WORLD, group_of(0, rank == 1 ? 2 : 3, 1), &made);
  if (is("subgroup")) MPI_Comm_create_group(WORLD, group_of(0, rank == 1 ? 1 : 2, 1), 0, &made);
  if (is("periods")) MPI_Cart_create(WORLD, 1, &length, &periodic, 0, &made);
}

/* Between ranks 0-2 and rank 3. */
static void use_two_groups(void) {
  MPI_Comm half;
  MPI_Comm both;
  MPI_Comm_split(WORLD, rank == 3, 0, &half);
  has_late_rank("inter_late_create");
  MPI_Intercomm_create(half, rank == 3 ? 0 : 1, WORLD, rank == 3 ? 1 : 3, 5, &both);
  if (has_late_rank("inter_late_merge")) MPI_Intercomm_merge(both, rank == 3, &half);
  if (has_late_rank("inter_late_recv") && rank == 3)
    MPI_Recv(values, 1, MPI_INT, 1, 7, both, MPI_STATUS_IGNORE);
  has_late_rank("inter_late_allreduce");
  if (commits("inter_collective")) MPI_Barrier(both);
  MPI_Allreduce(values, results, 2, MPI_INT, commits("inter_op") ? MPI_MAX : MPI_SUM, both);
}

static void use_a_ring(void) {
  const int length = 4;
  const int periodic = 1;
  const int count = commits("ring_count") ? 2 : 1;
  MPI_Comm ring;
  MPI_Cart_create(WORLD, 1, &length, &periodic, 0, &ring);
  has_late_rank("ring_late");
  if (has_late_rank("ring_late_wait")) {
    MPI_Request request;
    MPI_Ineighbor_alltoall(values, 1, MPI_INT, results, 1, MPI_INT, ring, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (commits("ring_collective")) MPI_Barrier(ring);
  MPI_Neighbor_allgather(values, count, MPI_INT, results, count, MPI_INT, ring);
}

static void use_a_persistent_collective(void) {
  MPI_Request request;
  MPI_Allreduce_init(values, results, 2, MPI_INT, commits("persistent_op") ? MPI_MAX : MPI_SUM,
                     WORLD, MPI_INFO_NULL, &request);
  has_late_rank("persistent_late");
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
}

/* Long enough for the coordinator to hear of the calls so far. */
static void await_heartbeat(void) { usleep(700000); }

/* Two roots exchange nothing, so only the coordinator can compare them. Between their calls, it
 * hears of more communicators than it remembers once they are freed. */
static void use_many(int frees) {
  enum { kCount = 4500 };
  static MPI_Comm comms[kCount];
  for (int index = 0; index < kCount; ++index) MPI_Comm_dup(WORLD, &comms[index]);
  if (rank != 1) MPI_Bcast(values, 1, MPI_INT, 0, comms[0]);
  await_heartbeat();
  for (int index = 1; index < kCount; ++index) MPI_Barrier(comms[index]);
  await_heartbeat();
  for (int index = 1; index < kCount && frees; ++index) MPI_Comm_free(&comms[index]);
  await_heartbeat();
  if (rank == 1) MPI_Bcast(values, 1, MPI_INT, 1, comms[0]);
}

int main(int argc, char** argv) {
  fault = argv[1];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  create();
  if (starts("inter_")) use_two_groups();
  if (starts("ring_")) use_a_ring();
  if (starts("persistent_")) use_a_persistent_collective();
  if (starts("many_")) use_many(is("many_freed"));
  MPI_Finalize();
  return 0;
}
