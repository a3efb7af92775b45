ringrun_add_mpi_part(
  cartesian.cpp creation.cpp dimensions.cpp formation.cpp graphs.cpp hardware.cpp introductions.cpp
  properties.cpp splitting.cpp ulfm.cpp)
