ringrun_add_mpi_part(
  active_target.cpp attached.cpp channel.cpp control.cpp creation.cpp device_target.cpp
  host_memory.cpp lock_queue.cpp mapped.cpp operation.cpp operation_functions.cpp passive_target.cpp
  properties.cpp responder.cpp runs.cpp service.cpp update.cpp waiting.cpp window.cpp)
