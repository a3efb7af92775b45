ringrun_add_test_program(mpi_lifetimes
  SOURCES lifetimes.cpp LINKS ringrun ringrun::mpi Threads::Threads)
ringrun_add_pytest(mpi_environment FILES test_mpi_environment.py)
