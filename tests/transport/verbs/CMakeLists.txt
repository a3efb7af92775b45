add_library(ringrun_verbs_model STATIC
  model_faults.cpp model_queues.cpp model_setup.cpp model_traffic.cpp)
ringrun_configure(ringrun_verbs_model)
target_link_libraries(ringrun_verbs_model PUBLIC ringrun_verbs)

ringrun_add_unit_test(verbs_model_test THREADED
  SOURCES fail_over_test.cpp model_test.cpp path_test.cpp pool_test.cpp rails_test.cpp
          troubled_rails_test.cpp
  LINKS ringrun_verbs_model)

ringrun_add_unit_test(verbs_gpu_test
  SOURCES gpu_test.cpp
  LINKS ringrun_messaging ringrun_test_cuda ringrun_verbs_model)

ringrun_add_test_program(verbs_device_test SLOW
  SOURCES device_test.cpp
  LINKS ringrun_catch ringrun_rdma_meter)

ringrun_add_fuzzer(verbs_address_fuzzer SEEDS tests/transport/verbs/address_seeds
  SOURCES address_fuzzer.cpp LINKS ringrun_verbs)
