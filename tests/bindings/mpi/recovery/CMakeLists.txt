ringrun_add_test_program(mpi_recovery SLOW
  SOURCES main.cpp agreements.cpp messages.cpp objects.cpp storm.cpp
  LINKS ringrun::mpi)
ringrun_add_test_program(mpi_survivors SLOW
  SOURCES ${PROJECT_SOURCE_DIR}/examples/mpi_survivors.c LINKS ringrun::mpi)
ringrun_add_test_program(native_survivors SLOW SOURCES native_survivors.cpp LINKS ringrun)
ringrun_add_pytest(mpi_recovery FILES test_recovery.py SLOW)
