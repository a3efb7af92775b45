# The interfaces and their wrappers are generated while CMake configures, as those of C are.
set(generated ${PROJECT_BINARY_DIR}/generated/bindings/fortran)
set(mpi_dir ${PROJECT_SOURCE_DIR}/bindings/mpi)
file(GLOB generator_inputs generator/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator_inputs})
execute_process(COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${mpi_dir}/table
                        ${RINGRUN_BUILD_PYTHON} -B -m generator ${mpi_dir} ${generated}
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)

# ringrun_add_fortran_library(name standard|mpich release)
# The release is that of the gfortran that builds its programs, or 0 if that is not known.
function(ringrun_add_fortran_library name abi release)
  set(procedures ${generated}/${abi}_procedures.c)
  add_library(${name} SHARED
    library/arguments.c library/buffers.c library/callbacks.c library/memory.c library/section.c
    library/${abi}_sentinels.c ${procedures})
  # Apart, so that no helper is inlined a thousand times.
  set_source_files_properties(${procedures} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  ringrun_configure(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_BINARY_DIR}/generated)
  target_compile_definitions(${name} PRIVATE RINGRUN_GFORTRAN_RELEASE=${release})
  target_compile_options(${name} PRIVATE -fno-plt)
  # libmpi_abi keeps pointers to its callbacks and sentinels.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
endfunction()

# MPICH's Fortran ABI, for `ringrun --replace-mpi`. It needs no Fortran compiler.
set(mpich_folder lib/ringrun/mpich)
ringrun_add_fortran_library(ringrun_mpich_fortran mpich 0)
target_compile_definitions(ringrun_mpich_fortran PRIVATE RINGRUN_FORTRAN_FOR_MPICH)
target_link_libraries(ringrun_mpich_fortran PRIVATE ringrun_mpich_layer)
set_target_properties(ringrun_mpich_fortran PROPERTIES
  OUTPUT_NAME mpifort SUFFIX .so.12 INSTALL_RPATH "$ORIGIN;${RINGRUN_USER_RPATH}"
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${mpich_folder})
install(TARGETS ringrun_mpich_fortran LIBRARY DESTINATION ${mpich_folder})
set(debians_name ${PROJECT_BINARY_DIR}/${mpich_folder}/libmpichfort.so.12)
file(CREATE_LINK libmpifort.so.12 ${debians_name} SYMBOLIC)
install(FILES ${debians_name} DESTINATION ${mpich_folder})

# ringrun's own interfaces. The library reads gfortran's array descriptors, so no other will do.
if(RINGRUN_BUILD_FORTRAN AND NOT CMAKE_Fortran_COMPILER AND NOT DEFINED ENV{FC}
   AND NOT CMAKE_CROSSCOMPILING)
  find_program(CMAKE_Fortran_COMPILER gfortran)
endif()
if(RINGRUN_BUILD_FORTRAN AND (CMAKE_Fortran_COMPILER OR NOT "$ENV{FC}" STREQUAL ""))
  enable_language(Fortran)
endif()
if(NOT RINGRUN_BUILD_FORTRAN OR NOT CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  message(STATUS "Leaving out ringfort, mpif.h and the modules mpi and mpi_f08. "
                 "They need gfortran, and RINGRUN_BUILD_FORTRAN")
  return()
endif()
set(RINGRUN_HAS_FORTRAN ON PARENT_SCOPE)

set(modules ringrun_mpi_shared mpi mpi_f08)
list(TRANSFORM modules REPLACE ".+" "${generated}/\\0.f90" OUTPUT_VARIABLE module_sources)
list(TRANSFORM modules REPLACE ".+" "${PROJECT_BINARY_DIR}/include/\\0.mod")
add_library(ringrun_fortran_modules OBJECT ${module_sources})
# They take none of the project's sanitizers, whose library may be another compiler's.
set_target_properties(ringrun_fortran_modules PROPERTIES
  Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/include Fortran_PREPROCESS OFF
  COMPILE_OPTIONS "" EXPORT_COMPILE_COMMANDS OFF)
configure_file(${generated}/mpif.h ${PROJECT_BINARY_DIR}/include/mpif.h COPYONLY)

string(REGEX MATCH "^[0-9]+" gfortran_release ${CMAKE_Fortran_COMPILER_VERSION})
ringrun_add_fortran_library(ringrun_fortran standard ${gfortran_release})
target_sources(ringrun_fortran PRIVATE $<TARGET_OBJECTS:ringrun_fortran_modules>)
target_link_libraries(ringrun_fortran PUBLIC ringrun_mpi)
add_library(ringrun::fortran ALIAS ringrun_fortran)
set_target_properties(ringrun_fortran PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME fortran)
install(TARGETS ringrun_fortran EXPORT ringrun LIBRARY DESTINATION lib)
install(FILES ${generated}/mpif.h ${modules} DESTINATION include)
