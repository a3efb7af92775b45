ringrun_add_unit_test(engine_verbs_test
  SOURCES verbs_test.cpp
  LINKS ringrun_engine ringrun_verbs_model)
ringrun_add_unit_test(board_test
  SOURCES board_test.cpp call_log_test.cpp
  LINKS ringrun_engine ringrun_tcp)
