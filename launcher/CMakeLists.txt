find_package(CLI11 2.1 REQUIRED)

add_subdirectory(report)

ringrun_add_part(ringrun_launcher
  SOURCES cli/command_line.cpp cli/failure.cpp cli/launch_options.cpp job/job.cpp
  LINKS ringrun_options CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(ringrun_cli main.cpp modes/modes.cpp modes/launch.cpp)
ringrun_configure(ringrun_cli)
set_target_properties(ringrun_cli PROPERTIES OUTPUT_NAME ringrun)
target_link_libraries(ringrun_cli PRIVATE ringrun_launcher)

# Collectives

# Networks

# RDMA

# Schedules
target_sources(ringrun_cli PRIVATE modes/verify.cpp)
target_link_libraries(ringrun_cli PRIVATE ringrun_msccl ringrun_report)

# The object store
