ringrun_add_mode(SOURCES mode.cpp rules.cpp LINKS ringrun_bench ringrun_tuning)
