# ringrun_add_mode(SOURCES ... [LINKS ...]): the part of a mode that is in `ringrun` itself.
function(ringrun_add_mode)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  target_sources(ringrun_cli PRIVATE ${ARG_SOURCES})
  target_link_libraries(ringrun_cli PRIVATE ${ARG_LINKS})
endfunction()

# ringrun_add_side_program(name SOURCES ... LINKS ...): see common/mode.hpp.
function(ringrun_add_side_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  ringrun_configure(${name})
  target_link_libraries(${name} PRIVATE ringrun_modes_common ${ARG_LINKS})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ringrun INSTALL_RPATH "$ORIGIN/../../lib")
  set_property(TARGET ${name} APPEND PROPERTY INSTALL_RPATH ${RINGRUN_USER_RPATH})
  install(TARGETS ${name} RUNTIME DESTINATION libexec/ringrun)
endfunction()

ringrun_add_mode(SOURCES modes.cpp LINKS ringrun_modes_common)
foreach(folder common run status daemon bench tune tcpbench rdmabench doctor synth verify store)
  add_subdirectory(${folder})
endforeach()
