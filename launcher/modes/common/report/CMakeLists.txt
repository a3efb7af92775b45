ringrun_add_part(ringrun_report
  SOURCES axis.cpp format.cpp heat_map.cpp line_plot.cpp output.cpp progress.cpp svg.cpp table.cpp
  LINKS ringrun_base)

add_executable(plot_lines plot_lines.cpp)
ringrun_configure(plot_lines)
target_link_libraries(plot_lines PRIVATE ringrun_report)
set_target_properties(plot_lines PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
