/* summing_rank [ROUNDS [COUNT [PAUSE]]]: checked all-reduces of COUNT integers. Each rank prints
 * "joined" after the first and "done" after the last. With PAUSE, rank 0 waits for the end of its
 * standard input after the first, and the others wait for it in the second. */
#include <ringrun/ringrun.h>
#include <stdio.h>
#include <stdlib.h>

static void check(ringrun_status status) {
  if (status != RINGRUN_OK) exit(70);
}

int main(int argc, char** argv) {
  const long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
  const long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1000;
  ringrun_runtime* runtime = NULL;
  if (ringrun_init(0, &runtime) != RINGRUN_OK) {
    fprintf(stderr, "%s\n", ringrun_error_message());
    return 70;
  }
  ringrun_comm* world = ringrun_world(runtime);
  const long rank = ringrun_rank(world);
  const long size = ringrun_size(world);
  int64_t* values = calloc(count, sizeof *values);
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  for (long round = 0; round < rounds; ++round) {
    for (long at = 0; at < count; ++at) values[at] = rank + at + round;
    check(ringrun_all_reduce(world, values, values, count, RINGRUN_I64, RINGRUN_SUM, NULL));
    for (long at = 0; at < count; ++at) {
      if (values[at] != size * (size - 1) / 2 + size * (at + round)) exit(71);
    }
    if (round > 0) continue;
    printf("joined %ld of %ld\n", rank, size);
    while (argc > 3 && rank == 0 && getchar() != EOF) continue;
  }
  free(values);
  check(ringrun_finalize(runtime));
  printf("done %ld\n", rank);
  return 0;
}
