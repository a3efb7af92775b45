ringrun_add_mpi_part(buffers.cpp exchanges.cpp partitioned.cpp receives.cpp sends.cpp transfers.cpp)
