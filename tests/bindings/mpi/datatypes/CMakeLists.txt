# Datatypes and operators need no job, so these run in one process, and under the sanitizers.
set(mpi_type_parts ringrun_mpi_core ringrun_mpi_datatypes ringrun_mpi_operators ringrun_rank)
include_directories(${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR}/generated)

ringrun_add_unit_test(mpi_datatypes_test
  SOURCES external32_test.cpp limits_test.cpp operators_test.cpp random_types_test.cpp type_maps.cpp
  LINKS ${mpi_type_parts})

ringrun_add_test_program(mpi_typed_calls SOURCES typed_calls.cpp LINKS ringrun::mpi)
ringrun_add_pytest(mpi_datatypes FILES test_typed_calls.py)
