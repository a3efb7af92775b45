ringrun_add_part(ringrun_options SOURCES options/options.cpp LINKS ringrun_log)
ringrun_add_part(ringrun_algorithm_files
  SOURCES options/algorithm_files.cpp LINKS ringrun_msccl ringrun_options ringrun_tuning)
ringrun_add_part(ringrun_trace_ring SOURCES trace/trace_ring.cpp LINKS ringrun_base)
add_subdirectory(bootstrap)
add_subdirectory(control)
add_subdirectory(worlds)

ringrun_add_part(ringrun_cpus
  SOURCES wiring/cpu_migrator.cpp wiring/cpus.cpp wiring/locality.cpp LINKS ringrun_base)

# All of a rank. libringrun and libmpi_abi each have a copy.
add_library(ringrun_rank OBJECT
  api/arrays.cpp api/boundary.cpp api/collectives.cpp api/communicators.cpp api/completion.cpp
  api/lifecycle.cpp api/messages.cpp api/submission.cpp array_copy.cpp composite_operation.cpp
  memory.cpp messages.cpp operators.cpp progress_thread.cpp requests.cpp runtime.cpp
  journalled_wait.cpp polling.cpp
  api/going_on.cpp recovery.cpp wiring/wiring_losses.cpp
  api/interruption.cpp other_worlds.cpp other_worlds_waits.cpp shared_schedules.cpp
  trace/traced_call.cpp tuning_source.cpp
  wiring/peer_info.cpp wiring/peer_table.cpp wiring/negotiate.cpp wiring/wiring.cpp)
ringrun_configure(ringrun_rank)
target_include_directories(ringrun_rank PUBLIC include)
target_link_libraries(ringrun_rank PUBLIC
  ringrun_algorithm_files ringrun_control ringrun_cpus ringrun_engine ringrun_gpu ringrun_tcp
  ringrun_trace_ring ringrun_verbs ringrun_worlds)

add_library(ringrun SHARED)
ringrun_configure(ringrun)
set_target_properties(ringrun PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(ringrun PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(ringrun PRIVATE ringrun_rank)

# Only the C API is exported: the program may carry its own copy of any C++ library used here.
configure_file(exports.map.in exports.map @ONLY)
target_link_options(ringrun PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map LINKER:-z,nodelete)
