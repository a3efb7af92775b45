ringrun_add_test_program(mpi_communicators SLOW
  SOURCES creation.cpp topologies.cpp LINKS ringrun::mpi Threads::Threads)
ringrun_add_test_program(mpi_faulty_communicators SOURCES faulty.c LINKS ringrun::mpi)
ringrun_add_pytest(mpi_communicator_creation FILES test_mpi_communicators.py SLOW)
ringrun_add_pytest(mpi_communicator_verdicts FILES test_mpi_communicator_verdicts.py SLOW)
