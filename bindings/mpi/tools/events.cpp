// The standard leaves it to a library which events and enumerations it has. ringrun has none, so
// every index and handle of one is wrong.
#include "bindings/mpi/tools/interface.hpp"

namespace ringrun::detail::mpi {
namespace {

void refuse_tool_call(int error_code) {
  const auto lock = enter_tool_interface();
  fail(error_code, "there is no such event, source or enumeration");
}

}  // namespace

void api::T_enum_get_info(MPI_T_enum, int*, char*, int*) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_enum_get_item(MPI_T_enum, int, int*, char*, int*) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_callback_get_info(MPI_T_event_registration, MPI_T_cb_safety, MPI_Info&) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_callback_set_info(MPI_T_event_registration, MPI_T_cb_safety, MPI_Info) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_copy(MPI_T_event_instance, void*) { refuse_tool_call(MPI_T_ERR_INVALID_HANDLE); }
void api::T_event_get_index(const char*, int&) { refuse_tool_call(MPI_T_ERR_INVALID_NAME); }
void api::T_event_get_info(int, char*, int*, int*, MPI_Datatype*, MPI_Aint*, int*, MPI_T_enum*,
                           MPI_Info*, char*, int*, int*) {
  refuse_tool_call(MPI_T_ERR_INVALID_INDEX);
}
void api::T_event_get_num(int& count) {
  const auto lock = enter_tool_interface();
  count = 0;
}

void api::T_event_get_source(MPI_T_event_instance, int&) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_get_timestamp(MPI_T_event_instance, MPI_Count&) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_handle_alloc(int, void*, MPI_Info, MPI_T_event_registration&) {
  refuse_tool_call(MPI_T_ERR_INVALID_INDEX);
}
void api::T_event_handle_free(MPI_T_event_registration, void*, MPI_T_event_free_cb_function*) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_handle_get_info(MPI_T_event_registration, MPI_Info&) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_handle_set_info(MPI_T_event_registration, MPI_Info) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_read(MPI_T_event_instance, int, void*) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_register_callback(MPI_T_event_registration, MPI_T_cb_safety, MPI_Info, void*,
                                    MPI_T_event_cb_function*) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_event_set_dropped_handler(MPI_T_event_registration, MPI_T_event_dropped_cb_function*) {
  refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}
void api::T_source_get_info(int, char*, int*, char*, int*, MPI_T_source_order*, MPI_Count*,
                            MPI_Count*, MPI_Info*) {
  refuse_tool_call(MPI_T_ERR_INVALID_INDEX);
}
void api::T_source_get_num(int& count) {
  const auto lock = enter_tool_interface();
  count = 0;
}

void api::T_source_get_timestamp(int, MPI_Count&) { refuse_tool_call(MPI_T_ERR_INVALID_INDEX); }

}  // namespace ringrun::detail::mpi
