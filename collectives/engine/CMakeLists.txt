ringrun_add_part(ringrun_engine
  SOURCES agreement.cpp averager.cpp board.cpp board_layout.cpp board_leaving.cpp communicator.cpp
          communicator_interruption.cpp
          communicator_device.cpp demands.cpp executor.cpp executor_board.cpp executor_links.cpp
          free_check.cpp overflow.cpp plan.cpp planner.cpp short_plan.cpp sparse_call.cpp staging.cpp
          tuned_schedules.cpp
          device/buffers.cpp device/device_call.cpp device/ipc_call.cpp device/ipc_kernels.cpp
          device/leased_buffers.cpp device/window.cpp
  LINKS ringrun_algorithms ringrun_device_reduction ringrun_journal ringrun_messaging ringrun_msccl
        ringrun_reduction ringrun_shm)
