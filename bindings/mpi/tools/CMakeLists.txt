ringrun_add_mpi_part()
