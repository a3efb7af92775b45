ringrun_add_pytest(store_server
  FILES test_s3_api.py test_nothing_lost.py test_nobody_let_in.py)
ringrun_add_pytest(store_defaults SLOW
  FILES test_acknowledged.py test_addressing.py test_connections.py test_links.py
        test_permissions.py)
ringrun_add_pytest(store_clients SLOW
  FILES test_client.py test_folders.py test_python_store.py test_real_clients.py)
ringrun_add_pytest(store_launch FILES test_launch_options.py)

ringrun_add_unit_test(store_test THREADED
  SOURCES listing_test.cpp protocol_test.cpp rdma_test.cpp
          ../transport/verbs/model_faults.cpp ../transport/verbs/model_queues.cpp
          ../transport/verbs/model_setup.cpp ../transport/verbs/model_traffic.cpp
  LINKS ringrun_store_server ringrun_store_client ringrun_test_cuda)

ringrun_add_test_program(store_after_main SOURCES after_main.cpp LINKS ringrun_store)
ringrun_add_test_program(checkpoint SOURCES ../../examples/checkpoint.cpp LINKS ringrun ringrun_store)

ringrun_add_fuzzer(store_parsers_fuzzer SEEDS tests/objectstore/parsers_seeds
  SOURCES parsers_fuzzer.cpp LINKS ringrun_store_server)
