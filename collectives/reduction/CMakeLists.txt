# Only Highway's headers are used: see kernels.cpp.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

ringrun_add_part(ringrun_reduction SOURCES kernels.cpp reducer.cpp LINKS ringrun_base)
target_include_directories(ringrun_reduction SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
if(NOT RINGRUN_SANITIZE)
  # Unoptimised vector code is slower than a plain loop, which would hurt every debug build.
  target_compile_options(ringrun_reduction PRIVATE -O2)
endif()

ringrun_add_part(ringrun_device_reduction SOURCES device_reducer.cpp LINKS ringrun_gpu)
ringrun_embed_kernels(ringrun_device_reduction device_kernels ringrun_kernel_image
  device_batch.hpp device_kernels.hpp mean.hpp scalar.hpp)
