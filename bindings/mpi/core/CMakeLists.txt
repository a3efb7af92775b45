ringrun_add_mpi_part(
  attributes.cpp comm.cpp comm_attributes.cpp environment.cpp error_classes.cpp error_codes.cpp
  error_handlers.cpp failure.cpp groups.cpp handles.cpp info.cpp task.cpp)
