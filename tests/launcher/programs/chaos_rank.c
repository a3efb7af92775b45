/* chaos_rank ROUNDS PAUSE_MS [PAUSER]: checked all-reduces, between which all ranks sleep, or only
 * the rank PAUSER. Each rank prints how far it has come. Its last line gives the ranks that were in
 * the last sum, as bits. Under --on-failure continue, the survivors of a loss go on.
 *
 * It leaves a descendant in another session, and fails if one of an earlier attempt is alive. */
#include <inttypes.h>
#include <ringrun/ringrun.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum {
  kCallFailed = 70,
  kWrongSum = 71,
  kOldAttemptLives = 72,
  kMostValues = 20000,
  kMostRanks = 64
};

static long own_rank, rounds, pause_ms;
static uint64_t members;

static const char* variable(const char* name) {
  const char* value = getenv(name);
  return value != NULL ? value : "";
}

static uint64_t bit_of(long rank) { return UINT64_C(1) << rank; }

static void check(ringrun_status status) {
  if (status != RINGRUN_OK) exit(kCallFailed);
}

/* Both processes hold a name, which all attempts of the job share. */
static void leave_descendant(void) {
  struct sockaddr_un name = {.sun_family = AF_UNIX};
  snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "chaos-%.40s-%ld",
           variable("RINGRUN_RUN_ID"), own_rank);
  const int holder = socket(AF_UNIX, SOCK_DGRAM, 0);
  if (holder < 0 || bind(holder, (struct sockaddr*)&name, sizeof name) != 0) exit(kOldAttemptLives);
  if (fork() != 0) return;
  prctl(PR_SET_NAME, "chaos_stray");
  setsid();
  /* It ends at SIGTERM even if its rank ignores that. */
  signal(SIGTERM, SIG_DFL);
  sleep(120);
  _exit(0);
}

static ringrun_status sum(ringrun_comm* comm, long round) {
  static uint64_t values[kMostValues];
  const long count = round % 8 == 7 ? kMostValues : round % 8 + 1;
  for (long at = 0; at < count; ++at) values[at] = bit_of(own_rank) * (round + at + 1);
  const ringrun_status status =
      ringrun_all_reduce(comm, values, values, count, RINGRUN_U64, RINGRUN_SUM, NULL);
  for (long at = 0; at < count && status == RINGRUN_OK; ++at) {
    if (values[at] != members * (round + at + 1)) exit(kWrongSum);
  }
  return status;
}

static ringrun_status sum_from(ringrun_comm* comm, long* round) {
  for (; *round < rounds; ++*round) {
    const ringrun_status status = sum(comm, *round);
    if (status != RINGRUN_OK) return status;
    if (*round == 0) printf("joined %ld pid %d\n", own_rank, (int)getpid());
    if (*round == rounds - 2) printf("finishing %ld\n", own_rank);
    const struct timespec pause = {pause_ms / 1000, pause_ms % 1000 * 1000000};
    if (*round < rounds - 1) nanosleep(&pause, NULL);
  }
  return RINGRUN_OK;
}

/* Learns who is left, and goes back to the earliest round that one of them has not ended. The last
 * round is always made again. */
static ringrun_status regroup(ringrun_comm* comm, long* round) {
  struct {
    long rank, round;
  } own = {own_rank, *round}, all[kMostRanks];
  const ringrun_status status = ringrun_all_gather(comm, &own, all, sizeof own, NULL);
  if (status != RINGRUN_OK) return status;
  members = 0;
  *round = rounds - 1;
  for (int at = 0; at < ringrun_size(comm); ++at) {
    members += bit_of(all[at].rank);
    if (all[at].round < *round) *round = all[at].round;
  }
  return RINGRUN_OK;
}

/* A call may fail on some ranks only. So all end with a shrink, until one finds nobody lost. */
static void survive(ringrun_comm* comm, long round, ringrun_status status) {
  while (status == RINGRUN_OK || ringrun_error_is_recoverable()) {
    ringrun_comm* survivors = NULL;
    check(ringrun_comm_shrink(comm, &survivors));
    if (ringrun_size(survivors) == ringrun_size(comm)) break;
    comm = survivors;
    status = regroup(comm, &round);
    if (status == RINGRUN_OK) status = sum_from(comm, &round);
  }
  check(status);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  own_rank = strtol(variable("RINGRUN_RANK"), NULL, 10);
  rounds = strtol(argv[1], NULL, 10);
  if (argc == 3 || strtol(argv[3], NULL, 10) == own_rank) pause_ms = strtol(argv[2], NULL, 10);
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  printf("started %ld pid %d\n", own_rank, (int)getpid());
  leave_descendant();

  ringrun_runtime* runtime = NULL;
  check(ringrun_init(0, &runtime));
  ringrun_comm* world = ringrun_world(runtime);
  if (ringrun_size(world) > kMostRanks) return 2;
  for (long rank = 0; rank < ringrun_size(world); ++rank) members += bit_of(rank);
  long round = 0;
  const ringrun_status status = sum_from(world, &round);
  if (strcmp(variable("RINGRUN_ON_FAILURE"), "continue") == 0) {
    survive(world, round, status);
  } else {
    check(status);
  }
  check(ringrun_finalize(runtime));
  char host[64] = "";
  gethostname(host, sizeof host - 1);
  printf("done %ld on %s in attempt %s with %" PRIu64 "\n", own_rank, host,
         variable("RINGRUN_RESTART_COUNT"), members);
  return 0;
}
