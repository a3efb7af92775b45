ringrun_add_mpi_part(accumulate.cpp predefined_ops.cpp reduce_local.cpp user_ops.cpp)
