find_package(Catch2 REQUIRED)
# The distribution's Python is the one that sees the distribution's pytest.
find_program(RINGRUN_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

# Tests spend their time in the product, so optimising them would only slow the build.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

if(Catch2_VERSION VERSION_LESS 3)
  add_library(ringrun_catch STATIC support/catch_main.cpp)
  target_link_libraries(ringrun_catch PUBLIC Catch2::Catch2)
else()
  add_library(ringrun_catch INTERFACE)
  target_link_libraries(ringrun_catch INTERFACE Catch2::Catch2WithMain)
endif()

add_library(ringrun_replay_seeds OBJECT support/replay_seeds.cpp)
ringrun_configure(ringrun_replay_seeds)

add_custom_target(unit_tests)
add_custom_target(threaded_tests)
add_custom_target(fuzzers)
# What the process tests of `scripts/test --quick` need.
add_custom_target(quick_tests)
add_dependencies(quick_tests
  ringrun_cli ringrun_mpich_fortran ringrun_mpich_layer ringrun_openmpi_layer)

# ringrun_add_unit_test(name [THREADED] SOURCES ... LINKS ...)
# An in-process Catch2 program. It also runs under ASan and UBSan, and under TSan if THREADED.
function(ringrun_add_unit_test name)
  cmake_parse_arguments(ARG "THREADED" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  ringrun_configure(${name})
  target_compile_definitions(${name} PRIVATE RINGRUN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ringrun_catch ${ARG_LINKS})
  add_dependencies(unit_tests ${name})
  set(labels unit)
  if(ARG_THREADED)
    add_dependencies(threaded_tests ${name})
    list(APPEND labels threaded)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 600)
endfunction()

# ringrun_add_test_program(name [SLOW] SOURCES ... LINKS ...): a program for the process tests to
# start. `scripts/test --quick` does not build a SLOW one.
function(ringrun_add_test_program name)
  cmake_parse_arguments(ARG "SLOW" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  ringrun_configure(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  if(NOT ARG_SLOW)
    add_dependencies(quick_tests ${name})
  endif()
endfunction()

# ringrun_add_pytest(name FILES ... [SLOW] [SERIAL | QUIET]): tests of real processes.
# `scripts/test --quick` leaves out SLOW ones, which wait long or need a side program.
# SERIAL ones need all CPUs, and so run alone. QUIET ones check a deadline, a rate or a verdict
# that rests on the clock, and so do not even have a compiler beside them.
function(ringrun_add_pytest name)
  cmake_parse_arguments(ARG "SLOW;SERIAL;QUIET" "" "FILES" ${ARGN})
  list(TRANSFORM ARG_FILES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests
           COMMAND ${RINGRUN_TEST_PYTHON} -B -m pytest --build-dir=${PROJECT_BINARY_DIR} ${ARG_FILES})
  set(labels process)
  if(ARG_SLOW)
    list(APPEND labels slow)
  endif()
  if(ARG_QUIET)
    list(APPEND labels quiet)
    set(ARG_SERIAL TRUE)
  endif()
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 900 RUN_SERIAL ${ARG_SERIAL})
endfunction()

# ringrun_add_fuzzer(name SEEDS folder SOURCES ... LINKS ...): defines LLVMFuzzerTestOneInput.
# Without the fuzz preset it is a unit test that replays the seeds. Their folder is given from the
# root of the repository.
function(ringrun_add_fuzzer name)
  cmake_parse_arguments(ARG "" "SEEDS" "SOURCES;LINKS" ${ARGN})
  if(NOT ARG_SEEDS)
    message(FATAL_ERROR "The fuzzer ${name} needs a folder of SEEDS")
  endif()
  add_executable(${name} ${ARG_SOURCES})
  ringrun_configure(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  if(RINGRUN_FUZZERS)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
  else()
    target_link_libraries(${name} PRIVATE ringrun_replay_seeds)
    add_dependencies(unit_tests ${name})
    add_test(NAME ${name} COMMAND ${name} ${PROJECT_SOURCE_DIR}/${ARG_SEEDS})
    set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600)
  endif()
endfunction()

file(GLOB_RECURSE test_lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(FILTER test_lists EXCLUDE REGEX "/projects/")  # whole projects that tests build themselves
if(NOT RINGRUN_BUILD_STORE)
  list(FILTER test_lists EXCLUDE REGEX "^objectstore/")
endif()
foreach(test_list IN LISTS test_lists)
  cmake_path(GET test_list PARENT_PATH folder)
  if(folder)
    add_subdirectory(${folder})
  endif()
endforeach()
