ringrun_add_pytest(mpi_fortran FILES test_fortran.py SLOW)
ringrun_add_pytest(mpi_fortran_of_mpich FILES test_fortran_of_mpich.py SLOW)
