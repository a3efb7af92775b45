ringrun_add_unit_test(heap_test SOURCES heap_test.cpp meeting_test.cpp LINKS ringrun_shm)
ringrun_add_unit_test(inbox_test THREADED SOURCES inbox_test.cpp LINKS ringrun_shm)
