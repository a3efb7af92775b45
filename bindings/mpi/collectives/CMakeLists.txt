ringrun_add_mpi_part(data_movement.cpp reductions.cpp)
