ringrun_add_mpi_part(description.cpp inquiry.cpp lifetime.cpp memory.cpp other_abis.cpp
                     sessions.cpp world.cpp)
