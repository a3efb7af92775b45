ringrun_add_unit_test(wiring_test SOURCES cpus_test.cpp LINKS ringrun_cpus)
