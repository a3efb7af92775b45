find_package(CLI11 2.1 REQUIRED)

add_subdirectory(report)

ringrun_add_part(ringrun_modes_common
  SOURCES command_line.cpp failure.cpp launch_flags.cpp mode.cpp worker_channel.cpp
  LINKS ringrun_job_line ringrun_launcher ringrun_report CLI11::CLI11)
target_compile_definitions(ringrun_modes_common PRIVATE
  RINGRUN_BUILD_SYNTH=$<BOOL:${RINGRUN_BUILD_SYNTH}>
  RINGRUN_BUILD_STORE=$<BOOL:${RINGRUN_BUILD_STORE}>)

ringrun_add_part(ringrun_workers
  SOURCES contact.cpp workers.cpp LINKS ringrun_tcpbench ringrun_control)
