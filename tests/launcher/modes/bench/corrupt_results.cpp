// Preloaded, this spoils one byte of one broadcast on rank 1, as a faulty network might.
#include <dlfcn.h>
#include <ringrun/ringrun.h>

ringrun_status ringrun_broadcast(ringrun_comm* comm, void* data, size_t bytes, int root,
                                 ringrun_request** request) {
  static int calls = 0;
  const auto real =
      reinterpret_cast<decltype(&ringrun_broadcast)>(::dlsym(RTLD_NEXT, "ringrun_broadcast"));
  const ringrun_status status = real(comm, data, bytes, root, request);
  if (++calls == 6 && ringrun_rank(comm) == 1) static_cast<char*>(data)[bytes - 1] ^= 1;
  return status;
}
