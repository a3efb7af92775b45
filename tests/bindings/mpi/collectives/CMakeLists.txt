ringrun_add_test_program(mpi_collectives SLOW
  SOURCES main.cpp neighborhoods.cpp ordering.cpp results.cpp LINKS ringrun::mpi)
ringrun_add_pytest(mpi_collectives FILES test_mpi_collectives.py SLOW)
