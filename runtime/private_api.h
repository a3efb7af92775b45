/* What ringrun's own programs need from the library beyond its public API. These symbols carry
 * the release's version, so only parts of the same release can use them. */
#ifndef RINGRUN_PRIVATE_API_H
#define RINGRUN_PRIVATE_API_H

#include <ringrun/ringrun.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How the communicator's latest collective ran. The texts last as long as the communicator. */
typedef struct ringrun_private_choice {
  const char* algorithm;
  const char* transport;  /* "shm", "tcp", "verbs", or several joined by "+" */
  const char* protocol;   /* the forced one, or else the one that this rank sent with */
  int sent_by_rendezvous; /* whether this rank did so with any frame */
} ringrun_private_choice;

RINGRUN_API ringrun_status ringrun_private_last_choice(ringrun_comm* comm,
                                                       ringrun_private_choice* choice);

/* Forces this algorithm on later collectives where it applies. NULL restores the default, and
 * "schedule" forces one from the tuning table. */
RINGRUN_API ringrun_status ringrun_private_set_algorithm(ringrun_comm* comm, const char* name);

/* For a program that itself reports the calls that --algorithm or --schedule could not serve. */
RINGRUN_API void ringrun_private_mute_choice_warnings(ringrun_runtime* runtime);

/* The name that verdicts use for the host of a rank. */
RINGRUN_API const char* ringrun_private_host_name(const ringrun_comm* comm, int rank);

/* Adds the name of the element type to what ranks must agree on in the communicator's later
 * collectives. NULL removes it. */
RINGRUN_API ringrun_status ringrun_private_name_elements(ringrun_comm* comm, const char* name);

/* A strided array, in the terms of Python's buffer protocol. */
typedef struct ringrun_private_axis {
  ptrdiff_t length;
  ptrdiff_t stride_bytes;
  /* Unless this is negative, the axis holds pointers, and this is added to each. */
  ptrdiff_t suboffset_bytes;
} ringrun_private_axis;

typedef struct ringrun_private_array {
  void* data;
  size_t item_bytes;
  /* Bit n is set if an item's byte n has a sign bit that is stored inverted, as in a lazy
   * conjugate. */
  unsigned negated_bytes;
  size_t dimensions;
  const ringrun_private_axis* axes; /* outermost first */
} ringrun_private_array;

/* Copies the arrays' items to `packed`, one array after another in row-major order. With `unpacks`
 * it copies them back, and may change `packed`. The copy is queued with the collectives of
 * `comm`, if that is not NULL. `*request` is NULL if the copy has ended already. The arrays may
 * be on a GPU, but `packed` may not. */
RINGRUN_API ringrun_status ringrun_private_copy(ringrun_comm* comm,
                                                const ringrun_private_array* arrays, size_t count,
                                                void* packed, int unpacks,
                                                ringrun_request** request);

/* Waits until ringrun_test would complete the request, or until the waits of `comm` are ended. */
RINGRUN_API ringrun_status ringrun_private_await(ringrun_comm* comm, ringrun_request* request);
/* Cancels the communicator's receives, and makes ringrun_private_await return at once on it, now
 * and from now on. */
RINGRUN_API ringrun_status ringrun_private_end_waits(ringrun_comm* comm);
/* Completes the communicator's collectives with no result, and tells no other rank. Its calls are
 * no longer compared with theirs. It may not be freed, and of its calls only ringrun_comm_subset
 * still works. Keep the buffers until the runtime ends: a frame may be on its way. */
RINGRUN_API ringrun_status ringrun_private_abandon(ringrun_comm* comm);

/* Ends the job because a call of this rank has run out of time. The verdict names the rank that the
 * call waits for, and ends with `message`. Any thread may call while others wait. */
RINGRUN_API void ringrun_private_time_out(ringrun_comm* comm, const char* message);

/* Lets the other ranks work on for any time while this one waits in ringrun_finalize. */
RINGRUN_API void ringrun_private_make_finalize_patient(ringrun_runtime* runtime);
/* Finalizes when the process exits with status 0. If that fails, it prints the error, and the
 * status becomes 1. With any other status the rank leaves at once. */
RINGRUN_API void ringrun_private_finalize_at_exit(ringrun_runtime* runtime);

/* Whether the calling thread is in an operator's function that a collective has called. */
RINGRUN_API int ringrun_private_is_in_operator(ringrun_runtime* runtime);

/* Ends the job with `message` as this rank's fault, unless another cause came first. Without a
 * runtime it prints the message, unless this thread's latest error was the job's verdict. */
RINGRUN_API __attribute__((noreturn)) void ringrun_private_fail(ringrun_runtime* runtime,
                                                                const char* message);

#ifdef __cplusplus
}
#endif

#endif /* RINGRUN_PRIVATE_API_H */
