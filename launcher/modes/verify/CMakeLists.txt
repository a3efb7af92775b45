ringrun_add_mode(SOURCES mode.cpp LINKS ringrun_msccl)
