ringrun_add_test_program(mpi_scale SLOW
  SOURCES main.cpp instructions.cpp memory.cpp sharing.cpp
  LINKS ringrun::mpi)
set_target_properties(mpi_scale PROPERTIES ENABLE_EXPORTS ON)  # its sched_yield
ringrun_add_pytest(mpi_scale FILES test_mpi_scale.py SLOW)
