// lifetimes STEP...: starts and ends the world, sessions and the native runtime in the given order.
#include <pthread.h>
#include <ringrun/ringrun.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "../expect.hpp"

namespace {

MPI_Session sessions[4];
MPI_Comm comms[4];
int open_count = 0;
ringrun_runtime* native = nullptr;

void expect_sum(MPI_Comm comm) {
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
  EXPECT(sum == size * (size - 1) / 2);
}

void open_session() {
  MPI_Session& session = sessions[open_count];
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group group;
  MPI_Group_from_session_pset(session, open_count == 0 ? "mpi://WORLD" : "mpi://world", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comms[open_count]);
  MPI_Group_free(&group);
  expect_sum(comms[open_count++]);
}

void close_session() {
  expect_sum(comms[--open_count]);
  MPI_Session_finalize(&sessions[open_count]);
}

void print_hint(MPI_Info info, const char* key) {
  char value[MPI_MAX_INFO_VAL] = "";
  int found = 0;
  MPI_Info_get(info, key, sizeof value - 1, value, &found);
  if (rank == 0) std::printf("%s=%s\n", key, value);
}

void* describe_session(void* /*unused*/) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_memory_alloc_kinds", "rocm,cuda:device,mpi:alloc_mem");
  MPI_Session session;
  MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Info_free(&info);
  MPI_Session_get_info(session, &info);
  print_hint(info, "thread_level");
  print_hint(info, "mpi_memory_alloc_kinds");
  MPI_Info_free(&info);
  MPI_Session_finalize(&session);
  return nullptr;
}

void fork_and_exit() {
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0) std::exit(3);
}

// The message is too long to leave before its receive.
void send_across_a_session() {
  constexpr int kBytes = 8 << 20;
  static char sent[kBytes];
  static char received[kBytes];
  MPI_Request request;
  MPI_Isend(sent, kBytes, MPI_CHAR, next_rank(), 0, world, &request);
  MPI_Request_free(&request);
  open_session();
  close_session();
  MPI_Recv(received, kBytes, MPI_CHAR, previous_rank(), 0, world, MPI_STATUS_IGNORE);
}

void start_native() {
  if (ringrun_init(0, &native) != RINGRUN_OK) {
    if (rank == 0) std::puts(ringrun_error_message());
    return;
  }
  EXPECT(ringrun_barrier(ringrun_world(native), nullptr) == RINGRUN_OK);
}

// The store is the working folder. A value is a symbolic link, which appears whole or not at all.
void start_native_with_store() {
  const auto put = [](void* /*context*/, const char* key, const char* value) {
    return symlink(value, key);
  };
  const auto get = [](void* /*context*/, const char* key, char* value, size_t capacity) {
    ssize_t length = 0;
    for (int tries = 0; (length = readlink(key, value, capacity - 1)) < 0; ++tries) {
      if (tries == 6000) return 1;
      usleep(10000);
    }
    value[length] = '\0';
    return 0;
  };
  const ringrun_kv_store store{put, get, nullptr};
  EXPECT(ringrun_init_with_store(0, &store, rank, size, &native) == RINGRUN_OK);
  EXPECT(ringrun_barrier(ringrun_world(native), nullptr) == RINGRUN_OK);
  expect_sum(world);
}

void take_step(const char* step) {
  const auto is = [step](const char* name) { return std::strcmp(step, name) == 0; };
  if (is("init")) {
    MPI_Init(nullptr, nullptr);
    expect_sum(world);
  } else if (is("finalize")) {
    expect_sum(world);
    MPI_Finalize();
  } else if (is("open")) {
    open_session();
  } else if (is("close")) {
    close_session();
  } else if (is("close_at_exit")) {
    std::atexit(close_session);
  } else if (is("use_closed")) {
    EXPECT(MPI_Barrier(comms[open_count + 1]) == MPI_ERR_COMM);
  } else if (is("describe")) {
    describe_session(nullptr);
  } else if (is("describe_in_thread")) {
    pthread_t thread;
    pthread_create(&thread, nullptr, describe_session, nullptr);
    pthread_join(thread, nullptr);
  } else if (is("environment")) {
    print_hint(MPI_INFO_ENV, "maxprocs");
    print_hint(MPI_INFO_ENV, "argv");
  } else if (is("send_across")) {
    send_across_a_session();
  } else if (is("fork")) {
    fork_and_exit();
  } else if (is("native_with_store")) {
    start_native_with_store();
  } else if (is("native")) {
    start_native();
  } else {
    EXPECT(is("end_native") && ringrun_finalize(native) == RINGRUN_OK);
  }
}

}  // namespace

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) take_step(argv[index]);
}
