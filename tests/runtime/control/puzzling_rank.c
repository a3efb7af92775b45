/* puzzling_rank CASE [ARGUMENT]: stalls that are hard to tell from legal programs, and the reverse,
 * and ranks that crash or sleep in known places. Legal programs go on until a file ARGUMENT exists.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IS(name) (strcmp(which, name) == 0)

static const char *which, *argument;
static int rank, size, next, word;

static int is_told_to_end(void) { return access(argument, F_OK) == 0; }

static void say_ready(void) {
  printf("rank %d: pid %d is ready\n", rank, getpid());
  fflush(stdout);
}

static void poll_for_next(const char* how) {
  MPI_Request request;
  int done = 0, index = 0;
  if (strcmp(how, "Iprobe") != 0) MPI_Irecv(&word, 1, MPI_INT, next, 0, WORLD, &request);
  while (!done) {
    if (strcmp(how, "Iprobe") == 0) MPI_Iprobe(next, 0, WORLD, &done, MPI_STATUS_IGNORE);
    if (strcmp(how, "Test") == 0) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (strcmp(how, "Testany") == 0) MPI_Testany(1, &request, &index, &done, MPI_STATUS_IGNORE);
    if (strcmp(how, "Testall") == 0) MPI_Testall(1, &request, &done, MPI_STATUSES_IGNORE);
    if (strcmp(how, "Testsome") == 0) MPI_Testsome(1, &request, &done, &index, MPI_STATUSES_IGNORE);
    usleep(5000);
  }
}

static void spin_for_next(void) {
  MPI_Request request;
  MPI_Irecv(&word, 1, MPI_INT, next, 0, WORLD, &request);
  for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

/* Ranks 0 and 1 each probe the other and rank 2 in turn, so rank 2 could end the wait. */
static void probe_two_ranks(void) {
  for (int found = 0; !found; usleep(5000)) {
    MPI_Iprobe(2, 0, WORLD, &found, MPI_STATUS_IGNORE);
    for (int again = 0; again < 20; ++again)
      MPI_Iprobe(1 - rank, 0, WORLD, &found, MPI_STATUS_IGNORE);
  }
}

static void compute(double seconds) {
  for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
  }
}

/* The ranks would look like a cycle, if what they do between their tests counted for nothing. */
static void work_between_tests(void) {
  MPI_Request request;
  struct epoll_event event;
  const int events = epoll_create1(0);
  int done = 0;
  MPI_Irecv(&word, 1, MPI_INT, next, 0, WORLD, &request);
  while (!is_told_to_end()) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (IS("computes")) compute(50e-6);
    if (IS("reads")) epoll_wait(events, &event, 1, 20);
  }
  MPI_Send(&rank, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void send_unrelated_messages(void) {
  for (int sent = 0; sent < 10000; ++sent) {
    MPI_Send(&rank, 1, MPI_INT, sent % 2, 5, WORLD);
    usleep(5000);
  }
}

/* Rank 0 waits for rank 1, which is late, but meanwhile takes the messages of rank 2. */
static void serve_or_be_served(void) {
  for (; rank > 0 && !is_told_to_end(); usleep(5000)) {
    if (rank == 2) MPI_Send(&rank, 1, MPI_INT, 0, 5, WORLD);
  }
  if (rank == 0) MPI_Recv(&word, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
}

static void* listen_to(void* source) {
  MPI_Recv(&word, 1, MPI_INT, *(int*)source, 0, WORLD, MPI_STATUS_IGNORE);
  return NULL;
}

static void work_beside_listener(int source) {
  pthread_t listener;
  pthread_create(&listener, NULL, listen_to, &source);
  while (!is_told_to_end()) usleep(20000);
  MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
  pthread_join(listener, NULL);
}

static void pass_token(void) {
  say_ready();
  for (;; usleep(2000)) {
    if (rank > 0) MPI_Recv(&word, 1, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&word, 1, MPI_INT, next, 0, WORLD);
    if (rank == 0) MPI_Recv(&word, 1, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
  }
}

static inline __attribute__((always_inline)) void store_one(volatile int* place) {
  *place = 1; /* the fault */
}

static int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }

static void leave_in_own_way(int number) { _exit(number + 30); }

static void* crash(void* nothing) {
  if (strcmp(argument, "abort") == 0) abort();
  if (strcmp(argument, "overflow") == 0) word = recurse(0);
  if (strcmp(argument, "jump") == 0) ((void (*)(void))(size_t)nothing)();
  store_one(nothing); /* the call of the fault */
  return NULL;
}

static void take_a_nap(void) {
  say_ready();
  sleep(600);
}

/* Each call would fail or end early, if its thread were stopped in it. */
static void make_fragile_call(void) {
  static char bytes[1 << 20];
  const struct timespec time = {3, 0};
  struct epoll_event event;
  sigset_t none;
  int ends[2];
  sigemptyset(&none);
  if (pipe(ends) != 0) abort();
  if (rank == 2 && fork() == 0) {
    sleep(3);
    for (ssize_t left = sizeof bytes; left > 0;) left -= read(ends[0], bytes, left);
    _exit(0);
  }
  say_ready();
  const double start = MPI_Wtime();
  if (rank == 0 && epoll_wait(epoll_create1(0), &event, 1, 3000) != 0) abort();
  if (rank == 1) sigtimedwait(&none, NULL, &time);
  if (rank == 2 && write(ends[1], bytes, sizeof bytes) != sizeof bytes) abort();
  if (rank == 3 && nanosleep(&time, NULL) != 0) abort();
  if (rank != 2 && MPI_Wtime() - start < 3) abort();
}

static void use_up_memory(void) {
  for (int mebibytes = 0; mebibytes < 512; ++mebibytes) {
    volatile char* block = malloc(1 << 20);
    for (int at = 0; at < 1 << 20; at += 4096) block[at] = 1;
  }
}

static void be_the_culprit(void) {
  pthread_t thread;
  if (IS("crash") && strcmp(argument, "thread") == 0) {
    pthread_create(&thread, NULL, crash, NULL);
    pthread_join(thread, NULL);
  }
  if (IS("crash") || IS("own-handler")) crash(NULL);
  if (IS("stops")) raise(SIGSTOP);
  if (IS("greedy")) use_up_memory();
  if (IS("greedy-child")) {
    if (system(argument) == 0) abort();
    sleep(2);
    raise(SIGKILL);
  }
  if (IS("busy")) {
    say_ready();
    compute(20);
  }
  take_a_nap();
}

int main(int argc, char** argv) {
  int level = 0;
  which = argv[1];
  argument = argc > 2 ? argv[2] : "";
  if (IS("own-handler")) signal(SIGSEGV, leave_in_own_way);
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  next = (rank + 1) % size;
  MPI_Barrier(WORLD);

  if (IS("polls")) {
    poll_for_next(argument);
  } else if (IS("spins")) {
    spin_for_next();
  } else if (IS("chain")) {
    if (rank == 0) listen_to(&next);
    rank == 1 ? poll_for_next("Test") : take_a_nap();
  } else if (IS("two-sources")) {
    rank < 2 ? probe_two_ranks() : take_a_nap();
  } else if (IS("computes") || IS("reads")) {
    work_between_tests();
  } else if (IS("masked")) {
    int other = 1 - rank;
    rank < 2 ? (void)listen_to(&other) : send_unrelated_messages();
  } else if (IS("served")) {
    serve_or_be_served();
  } else if (IS("listens") || IS("listens-to-one")) {
    work_beside_listener(IS("listens") ? MPI_ANY_SOURCE : next);
  } else if (IS("token")) {
    pass_token();
  } else if (IS("fragile")) {
    make_fragile_call();
  } else if (rank == size - 1) {
    be_the_culprit();
  }
  MPI_Barrier(WORLD);
  return MPI_Finalize();
}
