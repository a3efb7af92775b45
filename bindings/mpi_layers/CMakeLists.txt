# ringrun_add_layer(abi soversion sources...): lib/ringrun/ABI/libmpi.so.SOVERSION
function(ringrun_add_layer abi soversion)
  set(layer ringrun_${abi}_layer)
  set(generated ${PROJECT_BINARY_DIR}/generated/bindings/mpi_layers/${abi})
  set(mpi_table_dir ${PROJECT_SOURCE_DIR}/bindings/mpi/table)
  ringrun_generate_mpi(c_layer.py ${abi} ${generated})
  add_library(${layer} SHARED
    arrays.c attributes.c callbacks.c datatypes.c environment.c predefined.c processes.c ${ARGN}
    ${generated}/functions.c)
  ringrun_configure(${layer})
  target_include_directories(${layer} PRIVATE ${abi} ${generated} ${PROJECT_BINARY_DIR}/generated)
  target_compile_options(${layer} PRIVATE -fno-plt)
  target_link_libraries(${layer} PRIVATE ringrun_mpi)
  target_link_options(${layer} PRIVATE LINKER:-z,nodelete)
  # It has no libmpi.so beside it, since nothing is to be linked with it.
  set_target_properties(${layer} PROPERTIES
    OUTPUT_NAME mpi SUFFIX .so.${soversion} INSTALL_RPATH "$ORIGIN/../..;${RINGRUN_USER_RPATH}"
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ringrun/${abi})
  install(TARGETS ${layer} LIBRARY DESTINATION lib/ringrun/${abi})
endfunction()

ringrun_add_layer(mpich 12 mpich/cxx.c mpich/extensions.c)
ringrun_add_layer(openmpi 40 openmpi/extensions.c)

# Debian's name for MPICH's library.
set(debians_mpich ${PROJECT_BINARY_DIR}/lib/ringrun/mpich/libmpich.so.12)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ringrun/mpich)
file(CREATE_LINK libmpi.so.12 ${debians_mpich} SYMBOLIC)
install(FILES ${debians_mpich} DESTINATION lib/ringrun/mpich)

add_subdirectory(selector)
