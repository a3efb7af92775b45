ringrun_add_mode(SOURCES mode.cpp)
if(RINGRUN_BUILD_SYNTH)
  ringrun_add_side_program(ringrun-synth SOURCES main.cpp report.cpp LINKS ringrun_synthesis)
endif()
