/* Each rank prints a line before and after it joins the job, and is then killed. */
#include <ringrun/ringrun.h>
#include <signal.h>
#include <stdio.h>

int main(void) {
  ringrun_runtime* runtime = NULL;
  puts("before");
  if (ringrun_init(0, &runtime) != RINGRUN_OK) return 70;
  puts("after");
  ringrun_barrier(ringrun_world(runtime), NULL);
  raise(SIGKILL);
}
