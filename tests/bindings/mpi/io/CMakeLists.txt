ringrun_add_test_program(mpi_files
  SOURCES main.cpp concurrency.cpp failures.cpp random_views.cpp representations.cpp semantics.cpp
          stalls.cpp
  LINKS ringrun::mpi Threads::Threads)

ringrun_add_pytest(mpi_io FILES test_files.py)
ringrun_add_pytest(mpi_io_views FILES test_file_views.py SLOW)
ringrun_add_pytest(mpi_io_failures FILES test_file_failures.py SLOW)
