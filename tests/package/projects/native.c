#include <ringrun/ringrun.h>
#include <stdio.h>

int main(void) {
  ringrun_runtime* runtime = NULL;
  if (ringrun_init(0, &runtime) != RINGRUN_OK) return 1;
  ringrun_comm* world = ringrun_world(runtime);
  int32_t sum = ringrun_rank(world);
  if (ringrun_all_reduce(world, &sum, &sum, 1, RINGRUN_I32, RINGRUN_SUM, NULL) != RINGRUN_OK) {
    return 1;
  }
  if (ringrun_rank(world) == 0) printf("%d\n", sum);
  return ringrun_finalize(runtime);
}
