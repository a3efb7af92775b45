// Preloaded, this spoils results, as a faulty network or library might.
#include <dlfcn.h>
#include <ringrun/ringrun.h>

#define REAL(name) reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_NEXT, #name))

// One byte of one call, on rank 1.
ringrun_status ringrun_broadcast(ringrun_comm* comm, void* data, size_t bytes, int root,
                                 ringrun_request** request) {
  static int calls = 0;
  const ringrun_status status = REAL(ringrun_broadcast)(comm, data, bytes, root, request);
  if (++calls == 6 && ringrun_rank(comm) == 1) static_cast<char*>(data)[bytes - 1] ^= 1;
  return status;
}

// The next operator.
ringrun_status ringrun_reduce(ringrun_comm* comm, const void* input, void* output, size_t count,
                              ringrun_type type, ringrun_op op, int root,
                              ringrun_request** request) {
  return REAL(ringrun_reduce)(comm, input, output, count, type,
                              (op + 1) % (RINGRUN_LOGICAL_XOR + 1), root, request);
}

// All but the last four bytes.
ringrun_status ringrun_send(ringrun_comm* comm, const void* data, size_t bytes, int destination,
                            int tag, ringrun_request** request) {
  return REAL(ringrun_send)(comm, data, bytes - 4, destination, tag, request);
}

// Even blocks.
ringrun_status ringrun_all_to_all_v(ringrun_comm* comm, const void* input,
                                    const size_t* input_bytes, const ptrdiff_t*, void* output,
                                    const size_t*, const ptrdiff_t*, ringrun_request** request) {
  return ringrun_all_to_all(comm, input, output, input_bytes[ringrun_rank(comm)], request);
}
