find_package(CLI11 2.1 REQUIRED)
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)

add_subdirectory(report)

ringrun_add_part(ringrun_hosts
  SOURCES hosts/host.cpp hosts/host_fields.cpp hosts/hostfile.cpp hosts/json_hostfile.cpp
          hosts/slurm.cpp
  LINKS ringrun_base nlohmann_json::nlohmann_json)

ringrun_add_part(ringrun_launcher
  SOURCES cli/command_line.cpp cli/failure.cpp cli/launch_options.cpp
          process/children.cpp process/group_tether.cpp process/helper_process.cpp
          process/pipe_ends.cpp process/signal_watch.cpp process/spawn.cpp
          daemon/binding.cpp daemon/host_job.cpp daemon/job_daemon.cpp daemon/keeper.cpp
          daemon/key_file.cpp daemon/line_buffer.cpp daemon/line_buffering.cpp
          daemon/output_relay.cpp daemon/pmi_server.cpp daemon/program.cpp daemon/protocol.cpp
          daemon/rank_environment.cpp daemon/rank_processes.cpp daemon/standing_daemon.cpp
          start/process_starter.cpp start/standing_starter.cpp start/starter_set.cpp
          streams/blocking_worker.cpp streams/input_source.cpp streams/job_output.cpp
          streams/output_file.cpp
          job/host_links.cpp job/host_plans.cpp job/job.cpp job/job_run.cpp job/placement.cpp
          job/pmi_exchange.cpp
  LINKS ringrun_algorithm_files ringrun_control ringrun_hosts CLI11::CLI11 ${CMAKE_DL_LIBS})
# hwloc is loaded at run time, and only for --bind. All of its 2.x releases share this name.
target_include_directories(ringrun_launcher SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
target_compile_definitions(ringrun_launcher PRIVATE RINGRUN_HWLOC_SONAME="libhwloc.so.15")

add_executable(ringrun_cli main.cpp modes/modes.cpp modes/launch.cpp modes/daemon.cpp)
ringrun_configure(ringrun_cli)
set_target_properties(ringrun_cli PROPERTIES OUTPUT_NAME ringrun)
target_link_libraries(ringrun_cli PRIVATE ringrun_launcher)

# It is loaded into any program, so it takes none of the project's sanitizers or search paths.
add_library(ringrun_line_buffering MODULE preload/line_buffering.c)
set_target_properties(ringrun_line_buffering PROPERTIES
  PREFIX "" OUTPUT_NAME line_buffering LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ringrun
  COMPILE_OPTIONS "" LINK_OPTIONS "" INSTALL_RPATH "")
ringrun_configure(ringrun_line_buffering)
add_dependencies(ringrun_cli ringrun_line_buffering)
install(TARGETS ringrun_line_buffering LIBRARY DESTINATION lib/ringrun)

# ringrun_add_side_program(name SOURCES ... LINKS ...): see modes/side_program.hpp.
ringrun_add_part(ringrun_side_program SOURCES modes/side_program.cpp LINKS ringrun_launcher)
target_compile_definitions(ringrun_side_program PRIVATE
  RINGRUN_BUILD_SYNTH=$<BOOL:${RINGRUN_BUILD_SYNTH}>
  RINGRUN_BUILD_STORE=$<BOOL:${RINGRUN_BUILD_STORE}>)
target_link_libraries(ringrun_cli PRIVATE ringrun_side_program)
function(ringrun_add_side_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  ringrun_configure(${name})
  target_link_libraries(${name} PRIVATE ringrun_side_program ${ARG_LINKS})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ringrun INSTALL_RPATH "$ORIGIN/../../lib")
  set_property(TARGET ${name} APPEND PROPERTY INSTALL_RPATH ${RINGRUN_USER_RPATH})
  install(TARGETS ${name} RUNTIME DESTINATION libexec/ringrun)
endfunction()

# Collectives
ringrun_add_part(ringrun_bench
  SOURCES bench/measurement.cpp bench/rules.cpp bench/settings.cpp
  LINKS ringrun_launcher ringrun_report)
target_sources(ringrun_cli PRIVATE modes/bench.cpp modes/tune.cpp)
target_link_libraries(ringrun_cli PRIVATE ringrun_bench ringrun_msccl ringrun_tuning)
ringrun_add_side_program(ringrun-bench
  SOURCES bench/worker.cpp bench/workload.cpp LINKS ringrun ringrun_algorithms ringrun_bench)

# Networks
target_sources(ringrun_cli PRIVATE modes/tcpbench.cpp modes/tcpbench_flags.cpp
  modes/tcpbench_sweep.cpp modes/doctor.cpp doctor/display.cpp doctor/examiner.cpp doctor/worker.cpp)
target_link_libraries(ringrun_cli PRIVATE ringrun_crew ringrun_report ringrun_rdma_meter)

# RDMA
add_subdirectory(rdmabench)
target_sources(ringrun_cli PRIVATE modes/rdmabench.cpp)
target_link_libraries(ringrun_cli PRIVATE ringrun_rdma_settings ringrun_report)

# Schedules
target_sources(ringrun_cli PRIVATE modes/synth.cpp modes/verify.cpp)
target_link_libraries(ringrun_cli PRIVATE ringrun_msccl ringrun_report)
if(RINGRUN_BUILD_SYNTH)
  ringrun_add_side_program(ringrun-synth
    SOURCES synth/main.cpp synth/report.cpp LINKS ringrun_synthesis ringrun_report)
endif()

# The object store
target_sources(ringrun_cli PRIVATE modes/store.cpp)
if(RINGRUN_BUILD_STORE)
  ringrun_add_side_program(ringrun-store
    SOURCES modes/store/bench.cpp modes/store/bench_job.cpp modes/store/copy.cpp
            modes/store/local_file.cpp modes/store/ls.cpp modes/store/main.cpp
            modes/store/measure.cpp modes/store/scratch.cpp modes/store/serve.cpp
            modes/store/shared.cpp
    LINKS ringrun_store_server ringrun_store_client ringrun_report)
  set_target_properties(ringrun-store PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
