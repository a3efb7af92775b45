ringrun_add_unit_test(control_tests THREADED
  SOURCES diagnosis_test.cpp diagnoser_test.cpp relay_test.cpp session_test.cpp wire_test.cpp
  LINKS ringrun_control)
ringrun_add_fuzzer(message_fuzzer SEEDS tests/runtime/control/message_seeds
  SOURCES message_fuzzer.cpp LINKS ringrun_control)

ringrun_add_test_program(faulty_rank SLOW SOURCES faulty_rank.cpp LINKS ringrun)
ringrun_add_pytest(fault_deadlines FILES test_deadlines.py SLOW SERIAL)
ringrun_add_pytest(diagnosis FILES test_diagnosis.py SLOW)
ringrun_add_pytest(other_launchers FILES test_other_launchers.py SLOW)
