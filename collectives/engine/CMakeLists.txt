ringrun_add_part(ringrun_engine
  SOURCES agreement.cpp averager.cpp board.cpp board_layout.cpp communicator.cpp executor.cpp executor_links.cpp
          executor_board.cpp free_check.cpp overflow.cpp plan.cpp planner.cpp staging.cpp
  LINKS ringrun_algorithms ringrun_journal ringrun_messaging ringrun_msccl ringrun_reduction
        ringrun_shm)
