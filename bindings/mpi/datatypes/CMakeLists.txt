ringrun_add_mpi_part(arrays.cpp block_copy.cpp buffer_cursor.cpp builder.cpp constructors.cpp
  cursor.cpp datatype.cpp decoding.cpp device_data.cpp external32.cpp layout.cpp packing.cpp
  parameterized_types.cpp predefined_types.cpp recipes.cpp staging.cpp type_functions.cpp)
