ringrun_add_unit_test(net_tests SOURCES net_test.cpp LINKS ringrun_base)
