// Starting and ending, versions, clocks and memory.
#include "bindings/mpi/environment.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdio>
#include <ctime>

#include "bindings/mpi/comm.hpp"
#include "bindings/mpi/request.hpp"

namespace ringrun::detail::mpi {

Environment environment;

ringrun_runtime* running_runtime() {
  if (environment.runtime != nullptr) return environment.runtime;
  fail(MPI_ERR_OTHER, environment.phase == Phase::before_init ? "called before MPI_Init"
                                                              : "called after MPI_Finalize");
}

namespace {

void initialize(int thread_level) {
  if (environment.phase != Phase::before_init) {
    fail(MPI_ERR_OTHER, "MPI was initialized before; a process can do that only once");
  }
  if (thread_level != MPI_THREAD_SINGLE && thread_level != MPI_THREAD_FUNNELED &&
      thread_level != MPI_THREAD_SERIALIZED && thread_level != MPI_THREAD_MULTIPLE) {
    fail_value(MPI_ERR_ARG, "the thread level", thread_level, "must be an MPI_THREAD_ constant");
  }
  const unsigned flags = thread_level == MPI_THREAD_MULTIPLE ? RINGRUN_THREADS : 0;
  check(ringrun_init(flags, &environment.runtime));
  environment.thread_level = thread_level;
  environment.main_thread = std::this_thread::get_id();
  world_comm->attach(ringrun_world(environment.runtime));
  // MPI_COMM_SELF is made now, since its first use may be in a user's operator, where that is
  // refused.
  ringrun_comm* self = nullptr;
  check(ringrun_comm_subset(world_comm->native, &world_comm->rank, 1, 0, &self));
  self_comm->attach(self);
  environment.phase = Phase::running;
}

void finalize() {
  ringrun_runtime* runtime = running_runtime();
  refuse_in_operator();
  // Libraries clean up in these attributes' delete callbacks, which may still communicate.
  delete_attributes(*self_comm);
  delete_attributes(*world_comm);
  finish_detached_sends();
  world_comm->native = nullptr;
  self_comm->native = nullptr;
  environment.runtime = nullptr;
  environment.phase = Phase::finalized;
  check(ringrun_finalize(runtime));
}

std::size_t alignment_bytes_in(MPI_Info info) {
  const std::string* text = hint_value(info, "mpi_minimum_memory_alignment");
  if (text == nullptr) return 1;
  std::size_t bytes = 0;
  const char* const end = text->data() + text->size();
  if (std::from_chars(text->data(), end, bytes).ptr != end || !std::has_single_bit(bytes)) {
    fail(MPI_ERR_INFO_VALUE,
         fmt::format("mpi_minimum_memory_alignment is '{}', and must be a power of two", *text));
  }
  return bytes;
}

double seconds_of(const timespec& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

RINGRUN_MPI(Init)(int* /*argc*/, char*** /*argv*/) {
  return guard(__func__, [] { initialize(MPI_THREAD_SINGLE); });
}

RINGRUN_MPI(Init_thread)(int* /*argc*/, char*** /*argv*/, int level, int* provided) {
  return guard(__func__, [&] {
    required(provided) = level;
    initialize(level);
  });
}

RINGRUN_MPI(Finalize)() { return guard(__func__, finalize); }

RINGRUN_MPI(Abort)(MPI_Comm /*comm*/, int errorcode) {
  std::fflush(nullptr);
  if (environment.runtime != nullptr) ringrun_abort(environment.runtime, errorcode);
  _exit(errorcode);
}

RINGRUN_MPI(Initialized)(int* flag) {
  return guard(__func__, [&] { required(flag) = environment.phase != Phase::before_init; });
}

RINGRUN_MPI(Finalized)(int* flag) {
  return guard(__func__, [&] { required(flag) = environment.phase == Phase::finalized; });
}

RINGRUN_MPI(Query_thread)(int* provided) {
  return guard(__func__, [&] { required(provided) = environment.thread_level; });
}

RINGRUN_MPI(Is_thread_main)(int* flag) {
  return guard(__func__,
               [&] { required(flag) = environment.main_thread == std::this_thread::get_id(); });
}

RINGRUN_MPI(Get_version)(int* version, int* subversion) {
  return guard(__func__, [&] {
    required(version) = MPI_VERSION;
    required(subversion) = MPI_SUBVERSION;
  });
}

RINGRUN_MPI(Abi_get_version)(int* abi_major, int* abi_minor) {
  return guard(__func__, [&] {
    required(abi_major) = MPI_ABI_VERSION;
    required(abi_minor) = MPI_ABI_SUBVERSION;
  });
}

RINGRUN_MPI(Get_library_version)(char* version, int* resultlen) {
  return guard(__func__, [&] {
    required(resultlen) =
        store_text(version, MPI_MAX_LIBRARY_VERSION_STRING, "ringrun " RINGRUN_VERSION_TEXT);
  });
}

RINGRUN_MPI(Get_processor_name)(char* name, int* resultlen) {
  return guard(__func__, [&] {
    std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
    if (gethostname(host.data(), host.size() - 1) != 0) {
      fail(MPI_ERR_OTHER, "cannot read this host's name");
    }
    required(resultlen) = store_text(name, host.size(), host.data());
  });
}

RINGRUN_MPI_RETURNING(double, Wtime)() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return seconds_of(now);
}

RINGRUN_MPI_RETURNING(double, Wtick)() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  return seconds_of(resolution);
}

// The standard has this do nothing: it is there for a profiler to replace.
RINGRUN_MPI(Pcontrol)(int /*level*/, ...) { return MPI_SUCCESS; }

RINGRUN_MPI(Alloc_mem)(MPI_Aint size, MPI_Info info, void* baseptr) {
  return guard(__func__, [&] {
    if (size < 0) fail_value(MPI_ERR_SIZE, "the size", size, "must not be negative");
    void*& memory = required(static_cast<void**>(baseptr));
    check(ringrun_alloc_aligned(running_runtime(), size, alignment_bytes_in(info), &memory));
  });
}

RINGRUN_MPI(Free_mem)(void* base) {
  return guard(__func__, [&] {
    if (base == nullptr) return;
    const ringrun_status status = ringrun_free(environment.runtime, base);
    if (status == RINGRUN_ERROR_INVALID_ARGUMENT) fail(MPI_ERR_BASE, ringrun_error_message());
    check(status);
  });
}

}  // namespace ringrun::detail::mpi
