# Compiles the GPU's kernels and embeds them, if there is an nvcc that works. The driver compiles
# their PTX for any GPU that has no code of its own here, which takes some seconds once.

set(architectures "")
if(CMAKE_BUILD_TYPE STREQUAL Release)
  set(architectures 80 90 100 120)
endif()
set(RINGRUN_CUDA_ARCHITECTURES "${architectures}" CACHE STRING
    "The GPUs that get code of their own, such as 80;90")

set(nvcc_flags -std=c++20 --expt-relaxed-constexpr -fmad=false -ftz=false -prec-div=true
               -I${PROJECT_SOURCE_DIR})

if(RINGRUN_BUILD_KERNELS)
  find_program(RINGRUN_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
endif()
if(RINGRUN_BUILD_KERNELS AND RINGRUN_NVCC AND NOT RINGRUN_WORKING_NVCC STREQUAL RINGRUN_NVCC)
  file(REAL_PATH ${RINGRUN_NVCC} real_nvcc)
  cmake_path(GET real_nvcc PARENT_PATH toolkit_programs)
  find_program(RINGRUN_BIN2C bin2c HINTS ${toolkit_programs})
  # nvcc before 12 has no C++20, and each release refuses a newer g++.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.cu "#include <bit>\n")
  execute_process(COMMAND ${RINGRUN_NVCC} ${nvcc_flags} -ptx probe.cu
                  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                  RESULT_VARIABLE failed ERROR_VARIABLE nvcc_complaint)
  if(NOT failed AND RINGRUN_BIN2C)
    set(RINGRUN_WORKING_NVCC ${RINGRUN_NVCC} CACHE INTERNAL "")
  endif()
endif()

set(RINGRUN_NVCC_FLAGS ${nvcc_flags} CACHE INTERNAL "")
set(RINGRUN_KERNEL_CODES "" CACHE INTERNAL "")

if(NOT RINGRUN_BUILD_KERNELS OR NOT RINGRUN_WORKING_NVCC STREQUAL "${RINGRUN_NVCC}")
  message(STATUS "Leaving out the GPU kernels, which need nvcc 12 or later: collectives on device "
                 "memory will always go through the host. ${nvcc_complaint}")
else()
  execute_process(COMMAND ${RINGRUN_NVCC} --list-gpu-code OUTPUT_VARIABLE known_codes)
  set(codes compute_75)
  foreach(architecture IN LISTS RINGRUN_CUDA_ARCHITECTURES)
    if(known_codes MATCHES "sm_${architecture}\n")
      string(APPEND codes ,sm_${architecture})
    else()
      message(STATUS "This nvcc has no code for sm_${architecture}")
    endif()
  endforeach()
  set(RINGRUN_KERNEL_CODES ${codes} CACHE INTERNAL "")
endif()

# ringrun_embed_kernels(target name symbol headers...): gives the target NAME.cu as an array of that
# symbol, and defines RINGRUN_HAS_KERNELS for it. The tests read NAME.ptx.
function(ringrun_embed_kernels target name symbol)
  if(NOT RINGRUN_KERNEL_CODES)
    return()
  endif()
  add_custom_command(OUTPUT ${name}.ptx ${name}.c
    COMMAND ${RINGRUN_NVCC} ${RINGRUN_NVCC_FLAGS} -arch=compute_75 -ptx -o ${name}.ptx
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu
    COMMAND ${RINGRUN_NVCC} -fmad=false -arch=compute_75 -code=${RINGRUN_KERNEL_CODES}
            -Xfatbin=-compress-all -fatbin -o ${name}.fatbin ${name}.ptx
    COMMAND ${RINGRUN_BIN2C} --const --type longlong --name ${symbol} ${name}.fatbin > ${name}.c
    DEPENDS ${name}.cu ${ARGN}
    VERBATIM)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  target_compile_definitions(${target} PRIVATE RINGRUN_HAS_KERNELS)
endfunction()
