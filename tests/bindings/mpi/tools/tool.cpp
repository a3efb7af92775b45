// Turns on --verbose and --algorithm ring through the tool interface, and prints the transport.
#include <cstring>

#include "../expect.hpp"

namespace {

MPI_T_cvar_handle control_named(const char* name) {
  int index = -1;
  int count = 0;
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  EXPECT(MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS);
  EXPECT(MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count) == MPI_SUCCESS && count == 2048);
  return handle;
}

void every_variable_is_in_one_category() {
  int categories = 0;
  int controls = 0;
  int counters = 0;
  MPI_T_category_get_num(&categories);
  MPI_T_cvar_get_num(&controls);
  MPI_T_pvar_get_num(&counters);
  EXPECT(controls > 0 && counters > 0);
  for (int index = 0; index < categories; ++index) {
    char name[64];
    int length = sizeof name;
    int own_controls = 0;
    int own_counters = 0;
    int found = -1;
    MPI_T_category_get_info(index, name, &length, nullptr, nullptr, &own_controls, &own_counters,
                            nullptr);
    MPI_T_category_get_index(name, &found);
    EXPECT(found == index && length == static_cast<int>(std::strlen(name)) + 1);
    controls -= own_controls;
    counters -= own_counters;
  }
  EXPECT(controls == 0 && counters == 0);
  EXPECT(MPI_T_category_get_num_events(categories, &counters) == MPI_T_ERR_INVALID_INDEX);
  EXPECT(MPI_T_event_get_num(&counters) == MPI_SUCCESS && counters == 0);
  EXPECT(MPI_T_cvar_get_index("no such name", &counters) == MPI_T_ERR_INVALID_NAME);
}

void sum_times(int calls, MPI_Comm comm) {
  double value = 1;
  for (int call = 0; call < calls; ++call)
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, comm);
}

void a_counter_counts_while_it_is_started() {
  MPI_Comm comm;
  MPI_Comm_dup(world, &comm);
  int index = -1;
  int count = 0;
  MPI_T_pvar_session session;
  MPI_T_pvar_handle handle;
  MPI_T_pvar_get_index("collective_calls", MPI_T_PVAR_CLASS_COUNTER, &index);
  MPI_T_pvar_session_create(&session);
  MPI_T_pvar_handle_alloc(session, index, &comm, &handle, &count);
  sum_times(1, comm);
  MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
  sum_times(2, comm);
  sum_times(4, world);
  unsigned long long calls = 0;
  MPI_T_pvar_readreset(session, handle, &calls);
  EXPECT(calls == 2);
  sum_times(3, comm);
  MPI_T_pvar_stop(session, handle);
  sum_times(8, comm);
  MPI_T_pvar_read(session, handle, &calls);
  EXPECT(calls == 3);
  MPI_T_pvar_handle stale = handle;
  EXPECT(MPI_T_pvar_handle_free(session, &handle) == MPI_SUCCESS);
  EXPECT(MPI_T_pvar_handle_free(session, &stale) == MPI_T_ERR_INVALID_HANDLE && stale != handle);
  MPI_T_pvar_session_free(&session);
  EXPECT(MPI_T_pvar_start(session, stale) == MPI_T_ERR_INVALID_SESSION);
  MPI_Comm_free(&comm);
}

}  // namespace

int main() {
  int number = 0;
  EXPECT(MPI_T_cvar_get_num(&number) == MPI_T_ERR_NOT_INITIALIZED);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &number);
  every_variable_is_in_one_category();
  MPI_T_cvar_handle transport = control_named("RINGRUN_TRANSPORT");
  EXPECT(MPI_T_cvar_write(transport, "pigeon") == MPI_T_ERR_INVALID);
  MPI_T_cvar_write(control_named("RINGRUN_VERBOSE"), "1");
  MPI_T_cvar_write(control_named("RINGRUN_ALGORITHM"), "ring");

  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(world, &rank);
  EXPECT(MPI_T_cvar_write(transport, "auto") == MPI_T_ERR_CVAR_SET_NOT_NOW);
  a_counter_counts_while_it_is_started();
  MPI_Finalize();

  char value[2048];
  MPI_T_cvar_read(transport, value);
  if (rank == 0) std::puts(value);
  MPI_T_finalize();
  MPI_T_init_thread(MPI_THREAD_SINGLE, &number);
  EXPECT(MPI_T_cvar_read(transport, value) == MPI_T_ERR_INVALID_HANDLE);
  EXPECT(MPI_T_finalize() == MPI_SUCCESS);
  EXPECT(MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
}
