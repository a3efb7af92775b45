/* Times MPI calls and checks every element of their results. It uses plain MPI only, so one source
 * serves every library under comparison.
 *
 * usage: collbench TEST[,TEST...] BYTES[,BYTES...] [SECONDS_PER_POINT [alloc][,read]] [+ ...]
 *        collbench once
 *   alloc: buffers come from MPI_Alloc_mem.  read: reading the result once is timed too.
 *   once: makes one all-reduce and exits, for timing a launch.
 * prints: test bytes microseconds
 *
 * BYTES is the larger of a rank's two buffers. A figure is the median over rounds of the slowest
 * rank's mean time per call. From 16 KiB up, a round is one call and the input is rewritten before
 * it, as an application would: otherwise it stays in the peer's cache. Ranks 0 and 1 play pingpong,
 * whose figure is half a round trip, and stream, whose figure is for one message of a window.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_ROUNDS = 5, MAX_ROUNDS = 2001, WARM_UP_CALLS = 2 };
enum { SINGLE_CALL_BYTES = 16384, SMALL_BATCH = 20, MAX_WINDOW = 64, WINDOW_BYTES = 8 << 20 };
enum { PERIOD = 1021 };
enum test { ALLREDUCE, REDUCE_SCATTER, ALLGATHER, BCAST, ALLTOALL, PINGPONG, STREAM, TESTS };
static const char* const names[] = {"allreduce", "reduce_scatter", "allgather", "bcast",
                                    "alltoall",  "pingpong",       "stream"};

struct point {
  enum test test;
  int count;  /* elements in one call's larger buffer, or in one message */
  int window; /* messages in one call of stream; otherwise 1 */
  double* in;
  double* out;
};

static int rank, ranks, library_buffers, read_result;

static void fail(const char* problem, const char* subject) {
  fprintf(stderr, "collbench: rank %d: %s: %s\n", rank, problem, subject);
  MPI_Abort(MPI_COMM_WORLD, 1);
  exit(1);
}

static double* allocate(long count) {
  double* buffer = NULL;
  if (library_buffers) {
    MPI_Alloc_mem(count * (MPI_Aint)sizeof *buffer, MPI_INFO_NULL, &buffer);
  } else {
    buffer = malloc(count * sizeof *buffer);
  }
  if (buffer == NULL) fail("cannot allocate", "out of memory");
  return memset(buffer, 0xff, count * sizeof *buffer);
}

static void release(double* buffer) {
  if (library_buffers) {
    MPI_Free_mem(buffer);
  } else {
    free(buffer);
  }
}

static double input(int owner, long index, int round) {
  return (double)(owner * 7 + round + index % PERIOD);
}

static double sum(long index, int round) {
  return 7.0 * ranks * (ranks - 1) / 2 + ranks * input(0, index, round);
}

static void write_input(const struct point* p, int round) {
  const long count = (long)p->count * p->window;
  for (long first = 0; first < count; first += PERIOD) {
    const int length = count - first < PERIOD ? (int)(count - first) : PERIOD;
    for (int i = 0; i < length; i++) p->in[first + i] = rank * 7 + round + i;
  }
}

static void play_pingpong(const struct point* p) {
  if (rank == 0) MPI_Send(p->in, p->count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  MPI_Recv(p->out, p->count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(p->in, p->count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void stream_window(const struct point* p) {
  MPI_Request requests[MAX_WINDOW];
  MPI_Status statuses[MAX_WINDOW];
  for (long i = 0; i < p->window; i++) {
    if (rank == 0) {
      MPI_Isend(p->in + i * p->count, p->count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
    } else {
      MPI_Irecv(p->out + i * p->count, p->count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
  }
  MPI_Waitall(p->window, requests, statuses);
  if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
}

static void call(const struct point* p, int part) {
  double* const in = p->in;
  double* const out = p->out;
  MPI_Comm world = MPI_COMM_WORLD;
  switch (p->test) {
    case ALLREDUCE: MPI_Allreduce(in, out, p->count, MPI_DOUBLE, MPI_SUM, world); break;
    case REDUCE_SCATTER: MPI_Reduce_scatter_block(in, out, part, MPI_DOUBLE, MPI_SUM, world); break;
    case ALLGATHER: MPI_Allgather(in, part, MPI_DOUBLE, out, part, MPI_DOUBLE, world); break;
    case BCAST: MPI_Bcast(rank == 0 ? in : out, p->count, MPI_DOUBLE, 0, world); break;
    case ALLTOALL: MPI_Alltoall(in, part, MPI_DOUBLE, out, part, MPI_DOUBLE, world); break;
    case PINGPONG:
      if (rank < 2) play_pingpong(p);
      break;
    default:
      if (rank < 2) stream_window(p);
  }
}

static long count_results(const struct point* p) {
  switch (p->test) {
    case REDUCE_SCATTER: return p->count / ranks;
    case BCAST: return rank == 0 ? 0 : p->count;
    case PINGPONG: return rank < 2 ? p->count : 0;
    case STREAM: return rank == 1 ? (long)p->count * p->window : 0;
    default: return p->count;
  }
}

static double expected(const struct point* p, long i, int round) {
  const long part = p->count / ranks;
  switch (p->test) {
    case ALLREDUCE: return sum(i, round);
    case REDUCE_SCATTER: return sum(rank * part + i, round);
    case ALLGATHER: return input((int)(i / part), i % part, round);
    case BCAST: return input(0, i, round);
    case ALLTOALL: return input((int)(i / part), rank * part + i % part, round);
    default: return input(1 - rank, i, round);
  }
}

static void touch_each_line(const volatile double* buffer, long count) {
  for (long i = 0; i < count; i += 8) (void)buffer[i];
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double median_seconds_per_call(const struct point* p, double budget) {
  static double times[MAX_ROUNDS];
  const int batch = sizeof(double) * p->count * p->window < SINGLE_CALL_BYTES ? SMALL_BATCH : 1;
  const int part = p->count / ranks;
  const long results = count_results(p);
  write_input(p, -1);
  for (int i = 0; i < WARM_UP_CALLS; i++) call(p, part);
  const double start = MPI_Wtime();
  int rounds = 0;
  for (double elapsed = 0; rounds < MIN_ROUNDS || (elapsed < budget && rounds < MAX_ROUNDS);) {
    write_input(p, rounds);
    MPI_Barrier(MPI_COMM_WORLD);
    const double before = MPI_Wtime();
    for (int i = 0; i < batch; i++) {
      call(p, part);
      if (read_result) touch_each_line(p->out, results);
    }
    const double after = MPI_Wtime();
    double mine[2] = {(after - before) / batch, after - start}, slowest[2];
    MPI_Allreduce(mine, slowest, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    times[rounds++] = slowest[0];
    elapsed = slowest[1];
  }
  for (long i = 0; i < results; i++) {
    if (p->out[i] != expected(p, i, rounds - 1)) fail("wrong result", names[p->test]);
  }
  qsort(times, rounds, sizeof *times, ascending);
  return times[rounds / 2];
}

static void measure(enum test test, long bytes, double budget) {
  if (bytes <= 0 || bytes > 1L << 33) fail("bad size", "give 1 byte to 8 GiB, in bytes");
  if (test >= PINGPONG && ranks < 2) fail("needs two ranks", names[test]);
  const int blocks = test == REDUCE_SCATTER || test == ALLGATHER || test == ALLTOALL ? ranks : 1;
  const int part = (int)(bytes / (long)sizeof(double) / blocks);
  struct point p = {test, (part > 0 ? part : 1) * blocks, 1, NULL, NULL};
  if (test == STREAM) {
    const long fitting = WINDOW_BYTES / bytes;
    p.window = fitting > MAX_WINDOW ? MAX_WINDOW : fitting < 2 ? 2 : (int)fitting;
  }
  p.in = allocate((long)p.count * p.window);
  p.out = allocate((long)p.count * p.window);
  const double seconds = median_seconds_per_call(&p, budget) / (test == PINGPONG ? 2 : p.window);
  release(p.in);
  release(p.out);
  if (rank == 0) printf("%s %ld %.4f\n", names[test], bytes, seconds * 1e6);
}

static const char* next_item(const char* list) {
  const char* comma = strchr(list, ',');
  return comma != NULL ? comma + 1 : NULL;
}

static enum test find_test(const char* item) {
  const size_t length = strcspn(item, ",");
  for (enum test test = 0; test < TESTS; test++) {
    if (strlen(names[test]) == length && strncmp(item, names[test], length) == 0) return test;
  }
  fail("unknown test", item);
  return TESTS;
}

static void run_group(char** words, int count) {
  if (count < 2) fail("usage", "collbench TEST[,...] BYTES[,...] [SECONDS [alloc][,read]] [+ ...]");
  const double budget = count > 2 ? atof(words[2]) : 0.1;
  library_buffers = count > 3 && strstr(words[3], "alloc");
  read_result = count > 3 && strstr(words[3], "read");
  for (const char* test = words[0]; test != NULL; test = next_item(test)) {
    for (const char* size = words[1]; size != NULL; size = next_item(size)) {
      measure(find_test(test), atol(size), budget);
    }
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc == 2 && strcmp(argv[1], "once") == 0) {
    double mine = input(rank, 0, 0), total = 0;
    MPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (total != sum(0, 0)) fail("wrong result", "once");
    return MPI_Finalize();
  }
  for (int first = 1, end = 1; first <= argc; first = ++end) {
    while (end < argc && strcmp(argv[end], "+") != 0) end++;
    run_group(argv + first, end - first);
  }
  return MPI_Finalize();
}
