// The life of MPI_COMM_WORLD, from MPI_Init to MPI_Finalize.
#include <unistd.h>

#include <cstdio>

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/environment/api.hpp"
#include "bindings/mpi/environment/lifetime.hpp"

namespace ringrun::detail::mpi {
namespace {

int world_thread_level = MPI_THREAD_SINGLE;

void end_world() {
  world_comm->native = nullptr;
  self_comm->native = nullptr;
  environment.phase = Phase::finalized;
}

}  // namespace

void api::Init(int* argc, char*** argv) {
  int provided = 0;
  Init_thread(argc, argv, MPI_THREAD_SINGLE, provided);
}

void api::Init_thread(int* /*argc*/, char*** /*argv*/, int level, int& provided) {
  if (environment.phase != Phase::before_init) {
    fail(MPI_ERR_OTHER, "MPI was initialized before; a process can do that only once");
  }
  if (name_of_thread_level(level).empty()) {
    fail_value(MPI_ERR_ARG, "the thread level", level, "must be an MPI_THREAD_ constant");
  }
  provided = world_thread_level = acquire_runtime(level);
  environment_hints().set("thread_level", name_of_thread_level(level));
  environment.main_thread = std::this_thread::get_id();
  world_comm->attach(ringrun_world(environment.runtime));
  // MPI_COMM_SELF is made now, since its first use may be in a user's operator, where that is
  // refused.
  ringrun_comm* self = nullptr;
  check(ringrun_comm_subset(world_comm->native, &world_comm->rank, 1, 0, &self));
  self_comm->attach(self);
  environment.phase = Phase::running;
}

void api::Finalize() {
  if (environment.phase != Phase::running) fail_not_running();
  refuse_in_operator();
  // Libraries clean up in these attributes' delete callbacks, which may still communicate.
  self_comm->attributes.remove_all(MPI_COMM_SELF);
  world_comm->attributes.remove_all(MPI_COMM_WORLD);
  try {
    release_runtime(RuntimeUser::world);
  } catch (const std::exception&) {
    end_world();
    throw;
  }
  end_world();
  // Later errors go to the initial handler.
  world_comm->error_handler.set({});
  self_comm->error_handler.set({});
}

void api::Abort(MPI_Comm /*comm*/, int errorcode) {
  std::fflush(nullptr);
  if (environment.runtime != nullptr) ringrun_abort(environment.runtime, errorcode);
  _exit(errorcode);
}

void api::Initialized(int& flag) { flag = environment.phase != Phase::before_init; }
void api::Finalized(int& flag) { flag = environment.phase == Phase::finalized; }
void api::Query_thread(int& provided) {
  provided =
      environment.phase == Phase::before_init ? environment.thread_level : world_thread_level;
}
void api::Is_thread_main(int& flag) {
  flag = environment.main_thread == std::this_thread::get_id();
}

}  // namespace ringrun::detail::mpi
