ringrun_add_mpi_part(accumulate.cpp predefined_ops.cpp user_ops.cpp)
