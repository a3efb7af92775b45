add_library(ringrun_marker MODULE marker.c)
target_link_options(ringrun_marker PRIVATE -nostdlib)

ringrun_add_part(ringrun_gpu
  SOURCES context.cpp driver.cpp ipc.cpp memory.cpp pipeline.cpp
  LINKS ringrun_base ${CMAKE_DL_LIBS})
target_compile_definitions(ringrun_gpu
  PRIVATE RINGRUN_MARKER_NAME="$<TARGET_FILE_NAME:ringrun_marker>")
add_dependencies(ringrun_gpu ringrun_marker)
