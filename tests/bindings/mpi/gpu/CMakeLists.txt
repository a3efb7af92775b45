ringrun_add_test_program(mpi_gpu SLOW
  SOURCES collectives.cpp files.cpp main.cpp messages.cpp windows.cpp
  LINKS ringrun::mpi ringrun_test_cuda)
ringrun_add_pytest(mpi_gpu FILES test_gpu_mpi.py SLOW)
