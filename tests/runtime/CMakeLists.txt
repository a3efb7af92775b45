ringrun_add_test_program(collectives_check SLOW
  SOURCES check/buffer.cpp check/case.cpp check/communicators.cpp check/main.cpp check/messages.cpp
          check/movements.cpp check/reductions.cpp
  LINKS ringrun ringrun_base ringrun_test_cuda)
ringrun_add_test_program(scenario
  SOURCES scenarios/bad_input.cpp scenarios/lifetimes.cpp scenarios/main.cpp
          scenarios/memory.cpp scenarios/numbers.cpp scenarios/operators.cpp
          scenarios/running_ahead.cpp scenarios/sizes.cpp scenarios/threads.cpp scenarios/wrapper.cpp
  LINKS ringrun ringrun_base Threads::Threads)
if(NOT RINGRUN_SANITIZE)  # the sanitizers replace malloc too
  ringrun_add_test_program(allocation_check SOURCES allocation_check.cpp LINKS ringrun)
endif()
ringrun_add_test_program(all_reduce SOURCES ../../examples/all_reduce.cpp LINKS ringrun)
ringrun_add_test_program(gradient_descent SOURCES ../../examples/gradient_descent.cpp LINKS ringrun)

ringrun_add_pytest(collectives FILES test_collectives.py SLOW)
ringrun_add_pytest(library FILES test_library.py)
ringrun_add_pytest(library_sizes FILES test_sizes.py SLOW)
