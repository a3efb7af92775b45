ringrun_add_mpi_part(predefined_ops.cpp user_ops.cpp)
