ringrun_add_pytest(mpi_fortran FILES test_fortran.py SLOW)
