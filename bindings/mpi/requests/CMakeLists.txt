ringrun_add_mpi_part(buffer_packer.cpp completion.cpp control.cpp detached.cpp generalized.cpp
                     observed.cpp receipt.cpp request.cpp search.cpp status.cpp)
