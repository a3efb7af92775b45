ringrun_add_unit_test(tcpbench_tests THREADED
  SOURCES flags_test.cpp protocol_test.cpp session_test.cpp
  LINKS ringrun_tcpbench)

ringrun_add_fuzzer(tcpbench_control_fuzzer SEEDS tests/tcpbench/control_seeds
  SOURCES control_fuzzer.cpp LINKS ringrun_doctor)

ringrun_add_pytest(tcpbench FILES test_iperf3.py test_usage.py QUIET)
ringrun_add_pytest(tcpbench_flags FILES test_output_flags.py test_process_flags.py)
ringrun_add_pytest(tcpbench_links FILES test_links.py test_sweep.py SLOW QUIET)
ringrun_add_pytest(tcpbench_deadlines FILES test_bad_peers.py test_durations.py SLOW QUIET)
