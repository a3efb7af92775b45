ringrun_add_part(ringrun_rdma_meter
  SOURCES meter.cpp pair_check.cpp rig.cpp
  LINKS ringrun_verbs)
