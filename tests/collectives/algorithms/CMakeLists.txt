ringrun_add_unit_test(algorithms_test
  SOURCES board_rules_test.cpp catalogue_test.cpp links_test.cpp tuning_test.cpp
  LINKS ringrun_tuning ringrun_verifier)
ringrun_add_unit_test(composed_test
  SOURCES composed_test.cpp counts_test.cpp
  LINKS ringrun_algorithms ringrun_verifier)
ringrun_add_fuzzer(tuning_fuzzer SEEDS tests/collectives/algorithms/tuning_seeds
  SOURCES tuning_fuzzer.cpp LINKS ringrun_tuning)
