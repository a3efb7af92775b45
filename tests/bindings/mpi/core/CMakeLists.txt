ringrun_add_test_program(mpi_core SOURCES core.cpp LINKS ringrun::mpi Threads::Threads)
ringrun_add_pytest(mpi_core_objects FILES test_mpi_core.py)
