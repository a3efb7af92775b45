add_library(ringrun_mpi SHARED
  attributes.cpp comm.cpp completion.cpp data_movement.cpp datatype.cpp detached.cpp
  environment.cpp errors.cpp group.cpp info.cpp messages.cpp predefined_ops.cpp predefined_types.cpp
  reductions.cpp request.cpp staging.cpp topology.cpp type_functions.cpp unsupported.cpp user_ops.cpp)
add_library(ringrun::mpi ALIAS ringrun_mpi)
ringrun_configure(ringrun_mpi)
target_link_libraries(ringrun_mpi PRIVATE ringrun fmt::fmt)
target_include_directories(ringrun_mpi PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_options(ringrun_mpi PRIVATE -fno-plt)
target_link_options(ringrun_mpi PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(ringrun_mpi PROPERTIES
  OUTPUT_NAME mpi_abi SOVERSION 1 EXPORT_NAME mpi
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

foreach(header mpi.h ringrun/mpi_constants.h ringrun/mpi_functions.h ringrun/mpi_communication.h)
  configure_file(include/${header} ${PROJECT_BINARY_DIR}/include/${header} COPYONLY)
endforeach()

install(TARGETS ringrun_mpi EXPORT ringrun LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
