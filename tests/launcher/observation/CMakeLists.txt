ringrun_add_test_program(traced_rank SOURCES traced_rank.c LINKS ringrun::mpi)
ringrun_add_test_program(mpi_straggler
  SOURCES ${PROJECT_SOURCE_DIR}/examples/mpi_straggler.c LINKS ringrun::mpi)
ringrun_add_pytest(trace FILES test_trace.py SLOW)
ringrun_add_pytest(status FILES test_status.py SLOW)
target_sources(launcher_test PRIVATE clock_offset_test.cpp)
