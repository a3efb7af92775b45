ringrun_add_mode(SOURCES mode.cpp)
