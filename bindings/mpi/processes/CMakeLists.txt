ringrun_add_mpi_part(connections.cpp join.cpp name_folder.cpp names.cpp spawn.cpp)
