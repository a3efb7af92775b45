ringrun_add_mode(SOURCES flags.cpp mode.cpp sweep.cpp LINKS ringrun_workers)
