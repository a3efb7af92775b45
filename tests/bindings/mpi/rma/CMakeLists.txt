ringrun_add_test_program(mpi_windows SLOW
  SOURCES atomicity.cpp main.cpp mistakes.cpp progress.cpp properties.cpp random_epochs.cpp stalls.cpp
  LINKS ringrun::mpi)
ringrun_add_pytest(mpi_windows FILES test_windows.py SLOW)
ringrun_add_pytest(mpi_window_verdicts FILES test_window_verdicts.py SLOW)
