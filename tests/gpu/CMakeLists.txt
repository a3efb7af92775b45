add_library(ringrun_cuda_model SHARED
  model/contexts.cpp model/kernels.cpp model/memory.cpp model/streams.cpp)
ringrun_configure(ringrun_cuda_model)
# That check takes the same type in two libraries for different ones.
target_compile_options(ringrun_cuda_model PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
# Traps need no sanitizer's library.
set_source_files_properties(model/kernels.cpp PROPERTIES COMPILE_OPTIONS
  "-O1;-ffp-contract=off;-fsanitize=alignment;-fsanitize-undefined-trap-on-error")
target_link_libraries(ringrun_cuda_model PRIVATE Threads::Threads)
set_target_properties(ringrun_cuda_model PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cuda-model)

# For test programs: see support/cuda.h. An in-process test loads RINGRUN_CUDA_MODEL first.
ringrun_add_part(ringrun_test_cuda SOURCES ../support/cuda.cpp LINKS ${CMAKE_DL_LIBS})
target_compile_definitions(ringrun_test_cuda
  INTERFACE RINGRUN_CUDA_MODEL="$<TARGET_FILE:ringrun_cuda_model>")
add_dependencies(ringrun_test_cuda ringrun_cuda_model)

find_path(RINGRUN_CUDA_INCLUDE_DIR cuda.h HINTS /usr/local/cuda/include)
if(RINGRUN_CUDA_INCLUDE_DIR)
  add_library(ringrun_cuda_abi_check OBJECT abi_check.cpp)
  ringrun_configure(ringrun_cuda_abi_check)
  target_include_directories(ringrun_cuda_abi_check SYSTEM PRIVATE ${RINGRUN_CUDA_INCLUDE_DIR})
else()
  message(STATUS "No cuda.h: the declarations of the CUDA driver are not checked against it")
endif()

ringrun_add_unit_test(gpu_layer_test SOURCES layer_test.cpp LINKS ringrun_gpu ringrun_test_cuda)
ringrun_add_test_program(late_driver SOURCES late_driver.cpp LINKS ringrun_gpu ringrun_test_cuda)
ringrun_add_pytest(gpu_driver FILES test_gpu_driver.py)

ringrun_add_test_program(device_scenarios SLOW
  SOURCES device_scenarios.cpp LINKS ringrun ringrun_base ringrun_test_cuda)
ringrun_add_pytest(gpu_collectives FILES test_gpu_collectives.py test_gpu_verdicts.py SLOW)
