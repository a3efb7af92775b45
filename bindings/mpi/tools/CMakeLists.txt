ringrun_add_mpi_part(control_variables.cpp events.cpp interface.cpp performance_variables.cpp)
