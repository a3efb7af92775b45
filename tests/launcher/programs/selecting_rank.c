/* selecting_rank NUMBER: opens files up to that descriptor, or as many as it may, and then
 * exchanges a number with every rank. It prints the number of its next descriptor, and its soft
 * limit. */
#include <fcntl.h>
#include <ringrun/ringrun.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

int main(int argc, char** argv) {
  enum { kMostRanks = 64 };
  ringrun_runtime* runtime = NULL;
  if (argc < 2 || ringrun_init(0, &runtime) != RINGRUN_OK) return 70;
  const long last = strtol(argv[1], NULL, 10);
  for (int opened = 0; opened >= 0 && opened < last;) opened = open("/dev/null", O_RDONLY);
  ringrun_comm* world = ringrun_world(runtime);
  int32_t sent[kMostRanks];
  int32_t received[kMostRanks];
  for (int peer = 0; peer < kMostRanks; ++peer) sent[peer] = ringrun_rank(world);
  if (ringrun_all_to_all(world, sent, received, sizeof *sent, NULL) != RINGRUN_OK) return 71;
  for (int peer = 0; peer < ringrun_size(world); ++peer) {
    if (received[peer] != peer) return 72;
  }
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  printf("%d %lu\n", open("/dev/null", O_RDONLY), (unsigned long)limit.rlim_cur);
  return ringrun_finalize(runtime) == RINGRUN_OK ? 0 : 73;
}
