ringrun_add_unit_test(control_tests THREADED
  SOURCES diagnosis_test.cpp diagnoser_test.cpp relay_test.cpp session_test.cpp stalls_test.cpp
          recovery_test.cpp wait_reporter_test.cpp wire_test.cpp
  LINKS ringrun_control)
ringrun_add_fuzzer(message_fuzzer SEEDS tests/runtime/control/message_seeds
  SOURCES message_fuzzer.cpp LINKS ringrun_control)

ringrun_add_test_program(faulty_rank SLOW SOURCES faulty_rank.cpp LINKS ringrun)
ringrun_add_pytest(fault_deadlines FILES test_deadlines.py SLOW QUIET)
ringrun_add_pytest(diagnosis FILES test_diagnosis.py SLOW)
ringrun_add_test_program(puzzling_rank SLOW SOURCES puzzling_rank.c LINKS ringrun::mpi Threads::Threads)
target_compile_options(puzzling_rank PRIVATE -g -fno-omit-frame-pointer)
ringrun_add_pytest(hidden_waits FILES test_hidden_waits.py SLOW QUIET)
ringrun_add_pytest(stacks FILES test_stacks.py test_oom.py SLOW QUIET)
ringrun_add_pytest(other_launchers FILES test_other_launchers.py SLOW)
