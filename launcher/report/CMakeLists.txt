ringrun_add_part(ringrun_report
  SOURCES axis.cpp format.cpp heat_map.cpp line_plot.cpp output.cpp progress.cpp svg.cpp table.cpp
          time_line.cpp
  LINKS ringrun_base)
