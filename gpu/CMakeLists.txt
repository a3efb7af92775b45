add_library(ringrun_marker MODULE marker.c)
target_link_options(ringrun_marker PRIVATE -nostdlib)

ringrun_add_part(ringrun_gpu
  SOURCES context.cpp driver.cpp ipc.cpp layout.cpp memory.cpp pipeline.cpp
  LINKS ringrun_base ${CMAKE_DL_LIBS})
target_compile_definitions(ringrun_gpu
  PRIVATE RINGRUN_MARKER_NAME="$<TARGET_FILE_NAME:ringrun_marker>")
add_dependencies(ringrun_gpu ringrun_marker)

include(Kernels.cmake)
ringrun_embed_kernels(ringrun_gpu layout_kernel ringrun_layout_kernel_image layout_kernel.hpp)
