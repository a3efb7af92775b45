ringrun_add_mpi_part(completion.cpp detached.cpp request.cpp)
