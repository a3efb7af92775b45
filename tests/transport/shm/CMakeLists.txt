ringrun_add_unit_test(heap_test SOURCES heap_test.cpp LINKS ringrun_shm)
