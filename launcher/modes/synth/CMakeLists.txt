if(RINGRUN_BUILD_SYNTH)
  ringrun_add_side_program(ringrun-synth SOURCES mode.cpp report.cpp LINKS ringrun_synthesis)
endif()
