ringrun_add_mode(SOURCES flags.cpp mode.cpp sweep.cpp worker.cpp LINKS ringrun_workers)
