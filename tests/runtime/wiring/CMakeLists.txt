ringrun_add_unit_test(wiring_test SOURCES cpu_migrator_test.cpp cpus_test.cpp LINKS ringrun_cpus)
