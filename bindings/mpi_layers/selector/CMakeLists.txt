# It is loaded into any program, so it takes none of the project's sanitizers or search paths.
add_library(ringrun_selector MODULE audit.c companions.c libraries.c loaded_object.c)
set_target_properties(ringrun_selector PROPERTIES
  PREFIX "" OUTPUT_NAME replace_mpi LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ringrun
  COMPILE_OPTIONS "" LINK_OPTIONS "" INSTALL_RPATH "")
ringrun_configure(ringrun_selector)
target_compile_definitions(ringrun_selector PRIVATE _GNU_SOURCE)
target_link_libraries(ringrun_selector PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS ringrun_selector LIBRARY DESTINATION lib/ringrun)
