cmake_minimum_required(VERSION 3.22)
project(fetched CXX)

include(FetchContent)
FetchContent_Declare(ringrun GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
FetchContent_MakeAvailable(ringrun)

add_executable(app ${ringrun_SOURCE_DIR}/examples/all_reduce.cpp)
target_link_libraries(app PRIVATE ringrun::ringrun)
add_custom_target(job COMMAND ringrun::launcher -np 4 $<TARGET_FILE:app>)
