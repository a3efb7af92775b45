ringrun_add_unit_test(straggler_test SOURCES straggler_test.cpp LINKS ringrun_control)
ringrun_add_test_program(uneven_rank SOURCES uneven_rank.c LINKS ringrun::mpi)
ringrun_add_pytest(stragglers FILES test_stragglers.py SLOW QUIET)
