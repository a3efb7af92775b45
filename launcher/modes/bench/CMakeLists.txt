ringrun_add_part(ringrun_bench SOURCES measurement.cpp settings.cpp LINKS ringrun_modes_common)
ringrun_add_mode(SOURCES mode.cpp LINKS ringrun_bench ringrun_msccl)
ringrun_add_side_program(ringrun-bench
  SOURCES reference.cpp worker.cpp workload.cpp
  LINKS ringrun ringrun_algorithms ringrun_bench ringrun_gpu)
