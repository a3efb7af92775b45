cmake_minimum_required(VERSION 3.22)
project(installed CXX)

find_package(ringrun 0.1 REQUIRED)
add_executable(app ${EXAMPLES}/all_reduce.cpp)
target_link_libraries(app PRIVATE ringrun::ringrun)
add_custom_target(job COMMAND ringrun::launcher -np 4 $<TARGET_FILE:app>)
