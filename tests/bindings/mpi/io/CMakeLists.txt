ringrun_add_test_program(mpi_files
  SOURCES main.cpp concurrency.cpp failures.cpp random_views.cpp representations.cpp semantics.cpp
          stalls.cpp
  LINKS ringrun::mpi Threads::Threads)
ringrun_add_fuzzer(mpi_hints_fuzzer SEEDS tests/bindings/mpi/io/hint_seeds
  SOURCES hints_fuzzer.cpp ${PROJECT_SOURCE_DIR}/bindings/mpi/io/tuning.cpp
  LINKS ringrun_mpi_core ringrun_rank)
target_include_directories(mpi_hints_fuzzer PRIVATE ${PROJECT_BINARY_DIR}/include)

ringrun_add_pytest(mpi_io FILES test_files.py)
ringrun_add_pytest(mpi_io_views FILES test_file_views.py SLOW)
ringrun_add_pytest(mpi_io_failures FILES test_file_failures.py SLOW)
ringrun_add_pytest(mpi_io_hosts FILES test_files_between_hosts.py SLOW)
