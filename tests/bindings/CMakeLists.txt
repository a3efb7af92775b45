ringrun_add_test_program(mpi_random_program SOURCES mpi/random_program.cpp LINKS ringrun::mpi)
ringrun_add_test_program(mpi_semantics
  SOURCES mpi/semantics.cpp mpi/semantics_communicators.cpp mpi/semantics_datatypes.cpp
          mpi/semantics_messages.cpp
  LINKS ringrun::mpi Threads::Threads)
ringrun_add_test_program(mpi_corners SOURCES mpi/corners.cpp LINKS ringrun::mpi Threads::Threads)
ringrun_add_test_program(mpi_harmless SOURCES mpi/harmless.c LINKS ringrun::mpi)
ringrun_add_test_program(mpi_faulty SOURCES mpi/faulty.c LINKS ringrun::mpi)
ringrun_add_test_program(mpi_heat
  SOURCES ${PROJECT_SOURCE_DIR}/examples/mpi_heat.c LINKS ringrun::mpi)

ringrun_add_pytest(mpi FILES mpi/test_semantics.py mpi/test_diagnosis.py)
ringrun_add_pytest(mpi_against_mpich FILES mpi/test_abi.py mpi/test_differential.py SLOW)
ringrun_add_pytest(python FILES python/test_numpy.py)
ringrun_add_pytest(python_gpu FILES python/test_gpu_arrays.py SLOW)
ringrun_add_pytest(pytorch FILES python/test_pytorch.py python/test_gpu_torch.py SLOW)
add_library(ringrun_torch_declarations OBJECT python/torch_declarations.cpp)
ringrun_configure(ringrun_torch_declarations)
target_link_libraries(ringrun_torch_declarations PRIVATE ringrun)
