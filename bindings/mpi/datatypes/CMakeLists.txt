ringrun_add_mpi_part(datatype.cpp predefined_types.cpp staging.cpp type_functions.cpp)
