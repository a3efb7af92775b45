/* An MPI program whose ranks take uneven times for their work.
 *
 * usage: uneven_rank PATTERN STEPS STEP_MS SLOW [compute]
 *
 * SLOW lists the ranks that take 10% longer, as digits. It can also be "none"; "random", for a rank
 * drawn anew in each step; or "once", for rank 0 taking 30 steps' time at the start and halfway.
 * The ranks sleep for their work, unless they are told to compute.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank, size, computes;
static MPI_Comm half;

static double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

static void work(double ms) {
  const int64_t ns = (int64_t)(ms * 1e6);
  const struct timespec time = {ns / 1000000000, ns % 1000000000};
  if (!computes) nanosleep(&time, NULL);
  for (const double end_ms = cpu_ms() + ms; computes && cpu_ms() < end_ms;) continue;
}

static void sum(MPI_Comm comm) {
  int value = 1;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
}

static void all_reduce(double ms) {
  work(ms);
  sum(MPI_COMM_WORLD);
}

/* The halves never meet, and the even ranks' steps are shorter. */
static void halves(double ms) {
  for (int part = rank % 2; part < 2; ++part) {
    work(rank % 2 == 0 ? ms / 2 : ms);
    sum(half);
  }
}

static void exchange(int is_from_any) {
  const int peers[] = {rank > 0 ? rank - 1 : MPI_PROC_NULL,
                       rank + 1 < size ? rank + 1 : MPI_PROC_NULL};
  int edges[2];
  MPI_Request requests[4];
  for (int side = 0; side < 2; ++side) {
    const int source = is_from_any && peers[side] != MPI_PROC_NULL ? MPI_ANY_SOURCE : peers[side];
    MPI_Irecv(&edges[side], 1, MPI_INT, source, side, MPI_COMM_WORLD, &requests[side]);
    MPI_Isend(&rank, 1, MPI_INT, peers[side], 1 - side, MPI_COMM_WORLD, &requests[2 + side]);
  }
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void halo(double ms) {
  work(ms);
  exchange(0);
}

static void any_halo(double ms) {
  work(ms);
  exchange(1);
}

/* Rank 0 does no work, and takes each worker's result in turn. */
static void master(double ms) {
  int result = 0;
  for (int worker = 1; rank == 0 && worker < size; ++worker) {
    MPI_Sendrecv_replace(&result, 1, MPI_INT, worker, 0, worker, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
  }
  if (rank == 0) return;
  MPI_Recv(&result, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  work(ms);
  MPI_Send(&result, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void gathering_master(double ms) {
  int results[10];
  if (rank != 0) work(ms);
  MPI_Gather(&rank, 1, MPI_INT, results, 1, MPI_INT, 0, MPI_COMM_WORLD);
}

static double factor_of(const char* slow, int step, int steps) {
  static uint32_t chance = 1;
  chance = chance * 1664525 + 1013904223;
  if (strcmp(slow, "random") == 0) return (int)((chance >> 16) % (uint32_t)size) == rank ? 1.5 : 1;
  if (strcmp(slow, "once") == 0) return rank == 0 && (step == 0 || step == steps / 2) ? 30 : 1;
  return strchr(slow, '0' + rank) != NULL ? 1.1 : 1;
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*step)(double ms);
  } patterns[] = {
      {"all_reduce", all_reduce}, {"halves", halves}, {"halo", halo},
      {"any_halo", any_halo},     {"master", master}, {"gathering_master", gathering_master}};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  computes = argc > 5;
  for (size_t index = 0; argc > 4 && size <= 10 && index < sizeof patterns / sizeof *patterns;
       ++index) {
    if (strcmp(argv[1], patterns[index].name) != 0) continue;
    const int steps = atoi(argv[2]);
    for (int step = 0; step < steps; ++step)
      patterns[index].step(atof(argv[3]) * factor_of(argv[4], step, steps));
    return MPI_Finalize();
  }
  return MPI_Abort(MPI_COMM_WORLD, 2);
}
