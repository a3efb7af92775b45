ringrun_add_part(ringrun_rdma_meter SOURCES meter.cpp pair_check.cpp tester.cpp LINKS ringrun_verbs)

# `ringrun` itself takes the flags, and so stays free of libibverbs.
ringrun_add_part(ringrun_rdma_settings SOURCES settings.cpp LINKS ringrun_modes_common)
target_include_directories(ringrun_rdma_settings SYSTEM PUBLIC ${IBVERBS_INCLUDE_DIR})

ringrun_add_mode(SOURCES mode.cpp LINKS ringrun_rdma_settings)
ringrun_add_side_program(ringrun-rdmabench
  SOURCES worker.cpp LINKS ringrun ringrun_rdma_meter ringrun_rdma_settings)
