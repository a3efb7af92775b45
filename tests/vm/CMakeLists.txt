ringrun_add_test_program(steady_traffic SLOW SOURCES steady_traffic.cpp LINKS ringrun::mpi)
ringrun_add_test_program(computing_sender SLOW SOURCES computing_sender.cpp LINKS ringrun::mpi)

# One run for every test_*.py here, so that the guests boot once.
ringrun_add_pytest(vm_tests SLOW SERIAL FILES .)
