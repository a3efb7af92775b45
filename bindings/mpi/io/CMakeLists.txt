ringrun_add_mpi_part(
  access.cpp aggregator.cpp agreement.cpp block_io.cpp converter.cpp coverage.cpp data_calls.cpp
  data_functions.cpp data_stream.cpp disk_jobs.cpp file.cpp file_error.cpp opening.cpp properties.cpp
  range_lock.cpp representation.cpp shared_pointer.cpp storage.cpp tuning.cpp two_phase.cpp view.cpp
  windows.cpp)
