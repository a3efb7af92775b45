/* ringrun: collectives and tagged messages between the ranks of a job.
 *
 * Errors. A call that fails returns a status other than RINGRUN_OK, and ringrun_error_message()
 * says why. A bad argument, a truncated message and a recoverable error leave the job usable. Any
 * other is sticky: later calls return it too. No buffer is touched once an error has been returned.
 *
 * Requests. A call that ends in a `request` argument blocks if that is NULL. Otherwise it returns
 * at once, and its buffers are the library's until ringrun_wait or ringrun_test completes the
 * request. Arrays of counts and offsets are copied.
 *
 * Collectives. All ranks of a communicator make the same collective calls in the same order.
 * Ranks that disagree end the job with RINGRUN_ERROR_MISMATCH.
 *
 * In place. Pass the same pointer for input and output. Where one buffer has a block for each
 * rank and the other a single block, point the single one at this rank's block.
 *
 * GPUs. Any buffer may be CUDA device memory: see ringrun_comm_set_stream.
 *
 * Threads. One thread calls at a time, unless the runtime was started with RINGRUN_THREADS.
 */
#ifndef RINGRUN_RINGRUN_H
#define RINGRUN_RINGRUN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RINGRUN_API __attribute__((visibility("default")))

typedef struct ringrun_runtime ringrun_runtime;
typedef struct ringrun_comm ringrun_comm;
typedef struct ringrun_request ringrun_request;

/* ---- Errors ---- */

typedef int ringrun_status;
enum {
  RINGRUN_OK = 0,
  RINGRUN_ERROR_INVALID_ARGUMENT = 1,
  RINGRUN_ERROR_SYSTEM = 2, /* the operating system or a device refused */
  RINGRUN_ERROR_OUT_OF_MEMORY = 3,
  RINGRUN_ERROR_PEER_FAILED = 4, /* another rank died, left or became unreachable */
  RINGRUN_ERROR_MISMATCH = 5,    /* ranks disagree on a call */
  RINGRUN_ERROR_TIMEOUT = 6,
  RINGRUN_ERROR_TRUNCATED = 7, /* a message is longer than the receive buffer */
  RINGRUN_ERROR_UNSUPPORTED = 8,
  RINGRUN_ERROR_INTERNAL = 9,
  RINGRUN_ERROR_REVOKED = 10 /* see ringrun_comm_revoke */
};

/* This thread's latest error: its text, valid until the next one, and the world rank at fault or
 * -1. */
RINGRUN_API const char* ringrun_error_message(void);
RINGRUN_API int ringrun_error_culprit(void);
/* Whether that error is a revocation, or a lost rank in a job that goes on: see
 * ringrun_comm_shrink. */
RINGRUN_API int ringrun_error_is_recoverable(void);

/* ---- Joining and leaving ---- */

RINGRUN_API const char* ringrun_version(void);

enum {
  RINGRUN_THREADS = 1,        /* any thread may call at any time */
  RINGRUN_PROGRESS_THREAD = 2 /* the same, and requests advance while the program computes */
};

/* Joins the job that started this process. With no launcher, that is a job of one. */
RINGRUN_API ringrun_status ringrun_init(unsigned flags, ringrun_runtime** runtime);

/* A key-value store that all ranks reach. Keys and values are text. Both functions return 0 for
 * success. `get` waits for its key, and writes at most `capacity` bytes, the final NUL included. */
typedef struct ringrun_kv_store {
  int (*put)(void* context, const char* key, const char* value);
  int (*get)(void* context, const char* key, char* value, size_t capacity);
  void* context;
} ringrun_kv_store;

/* Forms a job of `size` processes that some other launcher started. */
RINGRUN_API ringrun_status ringrun_init_with_store(unsigned flags, const ringrun_kv_store* store,
                                                   int rank, int size, ringrun_runtime** runtime);

/* Waits for all ranks, and frees the runtime with its communicators and requests, after an error
 * too. */
RINGRUN_API ringrun_status ringrun_finalize(ringrun_runtime* runtime);

/* Frees the runtime without waiting. The job fails, and its verdict names this rank. */
RINGRUN_API void ringrun_abandon(ringrun_runtime* runtime);

/* Ends every rank of the job, which exits with this status. */
RINGRUN_API __attribute__((noreturn)) void ringrun_abort(ringrun_runtime* runtime, int exit_status);

/* ---- Communicators ---- */

RINGRUN_API ringrun_comm* ringrun_world(ringrun_runtime* runtime);

/* These give -1 for a null communicator or a rank outside it. */
RINGRUN_API int ringrun_rank(const ringrun_comm* comm);
RINGRUN_API int ringrun_size(const ringrun_comm* comm);
RINGRUN_API int ringrun_world_rank(const ringrun_comm* comm, int rank);
/* A number that is equal for ranks that run on one host. */
RINGRUN_API int ringrun_host_index(const ringrun_comm* comm, int rank);

/* Collective. Ranks of one color form a communicator, ordered by key and then by rank.
 * A negative color gets NULL. */
RINGRUN_API ringrun_status ringrun_comm_split(ringrun_comm* comm, int color, int key,
                                              ringrun_comm** part);
RINGRUN_API ringrun_status ringrun_comm_duplicate(ringrun_comm* comm, ringrun_comm** copy);
/* Collective over `ranks` alone, which become ranks 0, 1, ... of the result. The tag tells apart
 * calls that threads make at the same time. */
RINGRUN_API ringrun_status ringrun_comm_subset(ringrun_comm* comm, const int* ranks, int count,
                                               int tag, ringrun_comm** subset);
/* Requests that are under way still complete. */
RINGRUN_API ringrun_status ringrun_comm_free(ringrun_comm* comm);

/* With --on-failure continue, a lost rank fails the collectives of its communicators, receives from
 * any source on those, and messages to and from it, with RINGRUN_ERROR_PEER_FAILED. All else goes
 * on. A collective may have succeeded on some ranks and failed on others.
 *
 * The first two calls are collective over the members that live, and work whatever has failed or
 * was revoked. This one gives them the same new communicator, in their old order. */
RINGRUN_API ringrun_status ringrun_comm_shrink(ringrun_comm* comm, ringrun_comm** survivors);
/* Gives them all the same bitwise AND of the `flags` of those that made the call. */
RINGRUN_API ringrun_status ringrun_comm_agree(ringrun_comm* comm, int* flags);
/* One member fails all other calls on the communicator, on all members, now and for good, with
 * RINGRUN_ERROR_REVOKED. That frees those who wait for a survivor that has turned to recovery. */
RINGRUN_API ringrun_status ringrun_comm_revoke(ringrun_comm* comm);

/* Orders the communicator's later calls on device memory within a cudaStream_t or CUstream. Such a
 * call sees all work that was queued there before it, without the program waiting for that. Work
 * that is queued once the call or its request has completed sees the result. At first the stream is
 * NULL, the default stream of the buffer's GPU. */
RINGRUN_API ringrun_status ringrun_comm_set_stream(ringrun_comm* comm, void* stream);

/* ---- Types and operators ---- */

typedef int ringrun_type;
enum {
  RINGRUN_I8,
  RINGRUN_U8,
  RINGRUN_I16,
  RINGRUN_U16,
  RINGRUN_I32,
  RINGRUN_U32,
  RINGRUN_I64,
  RINGRUN_U64,
  RINGRUN_F16,
  RINGRUN_BF16,
  RINGRUN_F32,
  RINGRUN_F64,
  RINGRUN_CUSTOM /* the elements of an operator from ringrun_op_create */
};

typedef int ringrun_op;
enum {
  RINGRUN_SUM,
  RINGRUN_PRODUCT,
  RINGRUN_MIN,
  RINGRUN_MAX,
  RINGRUN_AVERAGE,
  RINGRUN_BIT_AND, /* this one and those below take integers only */
  RINGRUN_BIT_OR,
  RINGRUN_BIT_XOR,
  RINGRUN_LOGICAL_AND,
  RINGRUN_LOGICAL_OR,
  RINGRUN_LOGICAL_XOR
};

/* Replaces each of `count` elements of `right` by (left op right). It must be associative. Unless
 * it is commutative, `left` comes from the lower ranks. It may make local calls, such as
 * ringrun_rank, ringrun_alloc and ringrun_reduce_local. In a collective, a call from it that
 * communicates, takes a request, frees a communicator or finalizes is refused as a bad argument,
 * and changes nothing. */
typedef void (*ringrun_combine)(const void* left, void* right, size_t count, void* context);

/* The name appears in verdicts. Ranks must agree on it and on the element size. */
RINGRUN_API ringrun_status ringrun_op_create(const char* name, ringrun_combine combine,
                                             void* context, size_t element_bytes, int commutative,
                                             ringrun_op* op);
/* `context` must stay valid until the requests that use the operator have completed. */
RINGRUN_API ringrun_status ringrun_op_free(ringrun_op op);

/* right = left op right, on this rank alone. */
RINGRUN_API ringrun_status ringrun_reduce_local(const void* left, void* right, size_t count,
                                                ringrun_type type, ringrun_op op);

/* ---- Collectives that reduce: counts are in elements ---- */

RINGRUN_API ringrun_status ringrun_all_reduce(ringrun_comm* comm, const void* input, void* output,
                                              size_t count, ringrun_type type, ringrun_op op,
                                              ringrun_request** request);
/* `output` matters at the root only. */
RINGRUN_API ringrun_status ringrun_reduce(ringrun_comm* comm, const void* input, void* output,
                                          size_t count, ringrun_type type, ringrun_op op, int root,
                                          ringrun_request** request);
/* The input has a block of `count` elements for each rank. `output` may also equal `input`. */
RINGRUN_API ringrun_status ringrun_reduce_scatter(ringrun_comm* comm, const void* input,
                                                  void* output, size_t count, ringrun_type type,
                                                  ringrun_op op, ringrun_request** request);
RINGRUN_API ringrun_status ringrun_reduce_scatter_v(ringrun_comm* comm, const void* input,
                                                    void* output, const size_t* counts,
                                                    ringrun_type type, ringrun_op op,
                                                    ringrun_request** request);
/* Rank r gets the reduction over ranks 0 to r. */
RINGRUN_API ringrun_status ringrun_scan(ringrun_comm* comm, const void* input, void* output,
                                        size_t count, ringrun_type type, ringrun_op op,
                                        ringrun_request** request);
/* Rank r gets the reduction over ranks 0 to r - 1. The output of rank 0 is left as it is. */
RINGRUN_API ringrun_status ringrun_exclusive_scan(ringrun_comm* comm, const void* input,
                                                  void* output, size_t count, ringrun_type type,
                                                  ringrun_op op, ringrun_request** request);

/* ---- Collectives that move data: sizes are in bytes, for one rank's block ----
 *
 * The _v forms take each rank's size, and its offset from the start of the buffer. With NULL for
 * the offsets, the blocks follow one another. In gather and scatter, the buffer with a block for
 * each rank and the arrays that describe it matter at the root only. */

RINGRUN_API ringrun_status ringrun_barrier(ringrun_comm* comm, ringrun_request** request);
RINGRUN_API ringrun_status ringrun_broadcast(ringrun_comm* comm, void* data, size_t bytes, int root,
                                             ringrun_request** request);
RINGRUN_API ringrun_status ringrun_all_gather(ringrun_comm* comm, const void* input, void* output,
                                              size_t bytes, ringrun_request** request);
RINGRUN_API ringrun_status ringrun_all_gather_v(ringrun_comm* comm, const void* input, void* output,
                                                const size_t* output_bytes,
                                                const ptrdiff_t* output_offsets,
                                                ringrun_request** request);
RINGRUN_API ringrun_status ringrun_gather(ringrun_comm* comm, const void* input, void* output,
                                          size_t bytes, int root, ringrun_request** request);
RINGRUN_API ringrun_status ringrun_gather_v(ringrun_comm* comm, const void* input,
                                            size_t input_bytes, void* output,
                                            const size_t* output_bytes,
                                            const ptrdiff_t* output_offsets, int root,
                                            ringrun_request** request);
RINGRUN_API ringrun_status ringrun_scatter(ringrun_comm* comm, const void* input, void* output,
                                           size_t bytes, int root, ringrun_request** request);
RINGRUN_API ringrun_status ringrun_scatter_v(ringrun_comm* comm, const void* input,
                                             const size_t* input_bytes,
                                             const ptrdiff_t* input_offsets, void* output,
                                             size_t output_bytes, int root,
                                             ringrun_request** request);
RINGRUN_API ringrun_status ringrun_all_to_all(ringrun_comm* comm, const void* input, void* output,
                                              size_t bytes, ringrun_request** request);
RINGRUN_API ringrun_status ringrun_all_to_all_v(ringrun_comm* comm, const void* input,
                                                const size_t* input_bytes,
                                                const ptrdiff_t* input_offsets, void* output,
                                                const size_t* output_bytes,
                                                const ptrdiff_t* output_offsets,
                                                ringrun_request** request);

/* ---- Tagged messages ----
 *
 * Tags are 0 or more. Messages from one rank that match one receive arrive in the order sent.
 * A send of up to 64 KiB returns without a matching receive, while the peer has room for it. */

enum { RINGRUN_ANY_SOURCE = -1, RINGRUN_ANY_TAG = -1 };

typedef struct ringrun_envelope {
  int source;
  int tag;
  size_t bytes; /* as received */
  int cancelled;
} ringrun_envelope;

RINGRUN_API ringrun_status ringrun_send(ringrun_comm* comm, const void* data, size_t bytes,
                                        int destination, int tag, ringrun_request** request);
/* Completes only once a receive has matched it. */
RINGRUN_API ringrun_status ringrun_send_synchronous(ringrun_comm* comm, const void* data,
                                                    size_t bytes, int destination, int tag,
                                                    ringrun_request** request);
/* Here and below `envelope` may be NULL. With a request, completing that fills the envelope. */
RINGRUN_API ringrun_status ringrun_recv(ringrun_comm* comm, void* data, size_t capacity_bytes,
                                        int source, int tag, ringrun_envelope* envelope,
                                        ringrun_request** request);
/* Describes the message that such a receive would get. With NULL for `found`, waits for one. */
RINGRUN_API ringrun_status ringrun_probe(ringrun_comm* comm, int source, int tag, int* found,
                                         ringrun_envelope* envelope);

/* ---- Requests: completing one frees it, after an error too. Every wait advances them all. ---- */

RINGRUN_API ringrun_status ringrun_wait(ringrun_request* request, ringrun_envelope* envelope);
RINGRUN_API ringrun_status ringrun_test(ringrun_request* request, int* completed,
                                        ringrun_envelope* envelope);
/* Finds a request for which ringrun_wait would return at once, and leaves it to be completed.
 * NULL entries are skipped. `index` is `count` if all are NULL, or if none is ready and `block` is
 * 0. */
RINGRUN_API ringrun_status ringrun_find_ready(ringrun_request* const* requests, size_t count,
                                              int block, size_t* index);
/* Withdraws a receive that no message has matched. The request must still be completed. */
RINGRUN_API ringrun_status ringrun_cancel(ringrun_request* request);

/* ---- Memory that moves with no copy ---- */

/* Memory that the other ranks of this host can map and that an RDMA device can reach. As with
 * malloc, a forked child has its own copy, and a block lasts until it is freed. */
RINGRUN_API ringrun_status ringrun_alloc(ringrun_runtime* runtime, size_t bytes, void** memory);
/* `alignment_bytes` is a power of two. Every block is aligned to 64 bytes, and a block of a page or
 * more is aligned to a page. */
RINGRUN_API ringrun_status ringrun_alloc_aligned(ringrun_runtime* runtime, size_t bytes,
                                                 size_t alignment_bytes, void** memory);
/* Pass NULL for `runtime` once it has ended. */
RINGRUN_API ringrun_status ringrun_free(ringrun_runtime* runtime, void* memory);

/* Lets an RDMA device reach the program's own memory. Deregister it before freeing it. */
RINGRUN_API ringrun_status ringrun_register(ringrun_runtime* runtime, void* memory, size_t bytes);
RINGRUN_API ringrun_status ringrun_deregister(ringrun_runtime* runtime, void* memory);

#ifdef __cplusplus
}
#endif

#endif /* RINGRUN_RINGRUN_H */
