find_package(CLI11 2.1 REQUIRED)

add_subdirectory(report)

ringrun_add_part(ringrun_launcher
  SOURCES cli/command_line.cpp cli/failure.cpp cli/launch_options.cpp job/job.cpp
  LINKS ringrun_options CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(ringrun_cli main.cpp modes/modes.cpp modes/launch.cpp)
ringrun_configure(ringrun_cli)
set_target_properties(ringrun_cli PROPERTIES OUTPUT_NAME ringrun)
target_link_libraries(ringrun_cli PRIVATE ringrun_launcher)

# ringrun_add_side_program(name SOURCES ... LINKS ...): see modes/side_program.hpp.
ringrun_add_part(ringrun_side_program SOURCES modes/side_program.cpp LINKS ringrun_launcher)
target_link_libraries(ringrun_cli PRIVATE ringrun_side_program)
function(ringrun_add_side_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  ringrun_configure(${name})
  target_link_libraries(${name} PRIVATE ringrun_side_program ${ARG_LINKS})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ringrun INSTALL_RPATH "$ORIGIN/../../lib")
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
ringrun_add_side_program(ringrun-synth
  SOURCES synth/main.cpp synth/report.cpp LINKS ringrun_synthesis ringrun_report)

# The object store
target_sources(ringrun_cli PRIVATE modes/store.cpp)
ringrun_add_side_program(ringrun-store
  SOURCES modes/store/bench.cpp modes/store/copy.cpp modes/store/local_file.cpp modes/store/ls.cpp
          modes/store/main.cpp modes/store/measure.cpp modes/store/scratch.cpp
          modes/store/serve.cpp modes/store/shared.cpp
  LINKS ringrun_store_server ringrun_store_client ringrun_report)
set_target_properties(ringrun-store PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
