find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)

ringrun_add_part(ringrun_hosts
  SOURCES hosts/allocation.cpp hosts/host.cpp hosts/host_fields.cpp hosts/hostfile.cpp
          hosts/json_hostfile.cpp hosts/rankfile.cpp hosts/slurm.cpp
  LINKS ringrun_json)

ringrun_add_part(ringrun_job_line
  SOURCES job_line/app_file.cpp job_line/job_line.cpp job_line/mapping.cpp job_line/mpi_flags.cpp
  LINKS ringrun_hosts ringrun_log)

ringrun_add_part(ringrun_launcher
  SOURCES process/children.cpp process/helper_process.cpp process/own_process.cpp
          process/abstract_socket.cpp process/pipe_ends.cpp process/signal_watch.cpp process/spawn.cpp
          daemon/binding.cpp daemon/host_job.cpp daemon/job_daemon.cpp daemon/keeper.cpp
          daemon/key_file.cpp daemon/line_buffer.cpp daemon/line_buffering.cpp
          daemon/mpi_replacement.cpp daemon/output_relay.cpp daemon/pmi_server.cpp
          daemon/program.cpp daemon/protocol.cpp
          daemon/rank_environment.cpp daemon/rank_processes.cpp daemon/standing_daemon.cpp
          daemon/succession.cpp daemon/tree/branches.cpp daemon/tree/uplink.cpp
          daemon/clock_offset.cpp daemon/host_trace.cpp streams/trace_file.cpp job/world_trace.cpp
          status/rank_status.cpp status/status_server.cpp status/status_socket.cpp
          job/job_run_status.cpp
          daemon/oom_watch.cpp daemon/stacks/process_tree.cpp daemon/stacks/stack_batch.cpp
          daemon/stacks/stack_service.cpp daemon/stacks/thread_sampler.cpp
          start/process_starter.cpp start/standing_starter.cpp start/starter_set.cpp
          streams/blocking_worker.cpp streams/input_source.cpp streams/job_output.cpp
          streams/output_queue.cpp streams/rank_logs.cpp
          job/daemon_channels_losses.cpp
          job/daemon_channels.cpp job/host_plans.cpp job/job.cpp job/job_run.cpp job/placement.cpp
          job/job_run_requests.cpp job/parent_channel.cpp job/pmi_exchange.cpp job/shared_calls.cpp
          job/job_run_restart.cpp job/report_file.cpp job/restarts.cpp
          job/tree_shape.cpp job/tuning_server.cpp job/universe.cpp job/world_run.cpp
  LINKS ringrun_algorithm_files ringrun_control ringrun_hosts ringrun_trace_ring ${CMAKE_DL_LIBS})
# hwloc is loaded at run time, and only for binding. All of its 2.x releases share this name.
target_include_directories(ringrun_launcher SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
target_compile_definitions(ringrun_launcher PRIVATE RINGRUN_HWLOC_SONAME="libhwloc.so.15")

add_executable(ringrun_cli main.cpp)
ringrun_configure(ringrun_cli)
set_target_properties(ringrun_cli PROPERTIES OUTPUT_NAME ringrun)

# It is loaded into any program, so it takes none of the project's sanitizers or search paths.
add_library(ringrun_line_buffering MODULE preload/line_buffering.c)
set_target_properties(ringrun_line_buffering PROPERTIES
  PREFIX "" OUTPUT_NAME line_buffering LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ringrun
  COMPILE_OPTIONS "" LINK_OPTIONS "" INSTALL_RPATH "")
ringrun_configure(ringrun_line_buffering)
add_dependencies(ringrun_cli ringrun_line_buffering ringrun_selector)
install(TARGETS ringrun_line_buffering LIBRARY DESTINATION lib/ringrun)

add_subdirectory(modes)
add_subdirectory(unwinder)
