ringrun_add_unit_test(control_tests THREADED
  SOURCES diagnosis_test.cpp judge_test.cpp session_test.cpp wire_test.cpp
  LINKS ringrun_control)
