ringrun_add_mpi_part(messages.cpp transfers.cpp)
