ringrun_add_part(ringrun_engine
  SOURCES board.cpp averager.cpp communicator.cpp executor.cpp executor_links.cpp free_check.cpp plan.cpp
          planner.cpp staging.cpp
  LINKS ringrun_algorithms ringrun_journal ringrun_messaging ringrun_msccl ringrun_reduction
        ringrun_shm)
