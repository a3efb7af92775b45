ringrun_add_unit_test(engine_verbs_test
  SOURCES dma_buf_test.cpp verbs_test.cpp
  LINKS ringrun_engine ringrun_test_cuda ringrun_verbs_model)
ringrun_add_unit_test(board_test
  SOURCES board_test.cpp call_log_test.cpp
  LINKS ringrun_engine ringrun_tcp)
ringrun_add_unit_test(engine_frames_test
  SOURCES reproducible_test.cpp sparse_test.cpp
  LINKS ringrun_engine)
