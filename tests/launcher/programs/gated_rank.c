/* Each rank prints "ready RANK PID", and talks to no other until there is a file "meet". Then they
 * make checked all-reduces, print "met" after the first, and "done" once there is a file "stop". */
#include <ringrun/ringrun.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int appears(const char* file) {
  nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
  return access(file, F_OK) == 0;
}

int main(void) {
  ringrun_runtime* runtime = NULL;
  if (ringrun_init(0, &runtime) != RINGRUN_OK) return 70;
  ringrun_comm* world = ringrun_world(runtime);
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  printf("ready %d %d\n", ringrun_rank(world), (int)getpid());
  while (!appears("meet")) continue;
  for (int64_t round = 0, stops = 0; stops == 0; ++round) {
    int64_t sums[] = {round, appears("stop")};
    if (ringrun_all_reduce(world, sums, sums, 2, RINGRUN_I64, RINGRUN_SUM, NULL) != RINGRUN_OK)
      return 70;
    if (sums[0] != round * ringrun_size(world)) return 71;
    if (round == 0) puts("met");
    stops = sums[1];
  }
  if (ringrun_finalize(runtime) != RINGRUN_OK) return 70;
  puts("done");
  return 0;
}
