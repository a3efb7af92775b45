cmake_minimum_required(VERSION 3.22)
project(mpi C CXX)

find_package(MPI 3.1 REQUIRED)
add_executable(app sum.c)
target_link_libraries(app PRIVATE MPI::MPI_C)
add_custom_target(job COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:app>)
