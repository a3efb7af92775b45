# What the table of functions gives is generated while CMake configures, so every tool can read it.
find_program(RINGRUN_BUILD_PYTHON python3 REQUIRED)
execute_process(COMMAND ${RINGRUN_BUILD_PYTHON} -c "import sys; sys.exit(sys.version_info < (3, 9))"
                RESULT_VARIABLE python_is_old)
if(python_is_old)
  message(FATAL_ERROR "The build needs Python 3.9 or later, which ${RINGRUN_BUILD_PYTHON} is not; "
                      "name another with -DRINGRUN_BUILD_PYTHON=PATH")
endif()
set(mpi_table_dir ${CMAKE_CURRENT_SOURCE_DIR}/table)
set(mpi_generated_dir ${PROJECT_BINARY_DIR}/generated/bindings/mpi)

# ringrun_generate_mpi(script arguments...): runs a script of table/ now, and after any change there.
function(ringrun_generate_mpi script)
  file(GLOB_RECURSE inputs ${mpi_table_dir}/*.py ${mpi_table_dir}/*.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
  execute_process(COMMAND ${RINGRUN_BUILD_PYTHON} -B ${mpi_table_dir}/${script} ${ARGN}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()

ringrun_generate_mpi(c_interface.py ${PROJECT_BINARY_DIR}/include ${mpi_generated_dir})
file(GLOB_RECURSE mpi_headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/*.h)
foreach(header IN LISTS mpi_headers)
  configure_file(${header} ${PROJECT_BINARY_DIR}/${header} COPYONLY)
endforeach()

# The library has the runtime inside it, so that it can use more of that than the C API shows.
add_library(ringrun_mpi SHARED)
add_library(ringrun::mpi ALIAS ringrun_mpi)
ringrun_configure(ringrun_mpi)
target_link_libraries(ringrun_mpi PRIVATE ringrun_rank)
target_include_directories(ringrun_mpi PUBLIC
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_options(ringrun_mpi PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete
  # A layer for another ABI has functions of the same names.
  LINKER:-Bsymbolic-functions)
set_target_properties(ringrun_mpi PROPERTIES
  OUTPUT_NAME mpi_abi SOVERSION 1 EXPORT_NAME mpi
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# ringrun_add_mpi_part(sources...): this folder's part of the library, with its entry points.
function(ringrun_add_mpi_part)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(part ringrun_mpi_${folder})
  add_library(${part} OBJECT ${ARGN} ${mpi_generated_dir}/${folder}/entry_points.cpp)
  ringrun_configure(${part})
  target_link_libraries(${part} PRIVATE ringrun_rank)
  # In a unity build, GCC takes each source for a header, whose local types other units might see.
  target_compile_options(${part} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  target_include_directories(${part} PRIVATE
    ${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR}/generated)
  target_sources(ringrun_mpi PRIVATE $<TARGET_OBJECTS:${part}>)
endfunction()

# A folder includes only those before it.
foreach(folder core datatypes operators requests messages communicators collectives rma io processes
               tools environment)
  add_subdirectory(${folder})
endforeach()

install(TARGETS ringrun_mpi EXPORT ringrun LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
install(FILES ${PROJECT_BINARY_DIR}/include/ringrun/mpi_functions.h DESTINATION include/ringrun)
