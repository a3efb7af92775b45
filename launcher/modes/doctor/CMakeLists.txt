ringrun_add_part(ringrun_doctor
  SOURCES baseline.cpp blame.cpp documents.cpp evidence.cpp facts.cpp findings.cpp group_search.cpp
          host_findings.cpp path_check.cpp path_findings.cpp rounds.cpp topology_file.cpp
          uplink_findings.cpp uplinks.cpp
  LINKS ringrun_tcpbench)
ringrun_add_mode(SOURCES display.cpp examiner.cpp load_worker.cpp mode.cpp worker.cpp
  LINKS ringrun_doctor ringrun_rdma_meter ringrun_workers)
