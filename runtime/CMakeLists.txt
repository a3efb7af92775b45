ringrun_add_part(ringrun_options SOURCES options.cpp log.cpp LINKS ringrun_base spdlog::spdlog)
add_subdirectory(control)
