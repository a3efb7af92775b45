cmake_minimum_required(VERSION 3.22)
project(ringrun VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Launcher, runtime and collectives over RDMA verbs, shared memory and TCP")

option(BUILD_TESTING "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RINGRUN_BUILD_SYNTH "Build `ringrun synth` (needs nauty and CBC)" ON)
option(RINGRUN_BUILD_STORE "Build the object store (needs libmicrohttpd, libcurl and ISA-L)" ON)
option(RINGRUN_BUILD_FORTRAN "Build the Fortran interfaces, if there is a gfortran" ON)
option(RINGRUN_BUILD_KERNELS "Build the GPU kernels, if there is an nvcc" ON)
option(RINGRUN_WERROR "Treat compiler warnings as errors" OFF)
option(RINGRUN_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
set(RINGRUN_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(scripts/cmake/Targets.cmake)
include(scripts/cmake/Dependencies.cmake)

# A folder links only those above it.
add_subdirectory(base)

add_subdirectory(gpu)

add_subdirectory(transport)

add_subdirectory(collectives)

add_subdirectory(runtime)

add_subdirectory(bindings/mpi)
add_subdirectory(bindings/mpi_layers)
add_subdirectory(bindings/fortran)

add_subdirectory(tcpbench)

if(RINGRUN_BUILD_STORE)
  add_subdirectory(objectstore)
endif()

add_subdirectory(launcher)

include(scripts/cmake/Python.cmake)
include(scripts/cmake/Package.cmake)

if(BUILD_TESTING AND PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_subdirectory(tests)
endif()
