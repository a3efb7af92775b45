/* Preloaded into the ranks. For a pipe, stdio holds standard output back in blocks, which a crash
 * or a kill then loses. This makes it write each line at once, as it does for a terminal. A
 * pseudo-terminal would do that too, but programs would then colour their logs or refuse to write
 * binary data, and bulk output would be slow.
 *
 * It may meet an older C library than it was built with, in a container for example, so it calls
 * only functions that all of them have. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only the pipe to the daemon counts: a script's own pipelines and files keep their speed. */
__attribute__((constructor)) static void buffer_by_line(void) {
  const char* daemons_pipe = getenv("RINGRUN_STDOUT");
  char output[64] = {0};
  if (daemons_pipe != NULL && readlink("/proc/self/fd/1", output, sizeof output - 1) > 0 &&
      strcmp(output, daemons_pipe) == 0) {
    setvbuf(stdout, NULL, _IOLBF, 0);
  }
}

/* AddressSanitizer stops a program that loads any library before its own. This one replaces none of
 * its functions. ASAN_OPTIONS says the same, but a rank's script may overwrite that. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
__attribute__((visibility("default"))) const char* __asan_default_options(void) {
  return "verify_asan_link_order=0";
}
