ringrun_add_mode(SOURCES inquiry.cpp mode.cpp)
