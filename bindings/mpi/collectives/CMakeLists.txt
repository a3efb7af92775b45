ringrun_add_mpi_part(arguments.cpp data_movement.cpp engine_call.cpp forms.cpp message_plan.cpp
  neighborhoods.cpp piecewise_packer.cpp reductions.cpp two_groups.cpp)
