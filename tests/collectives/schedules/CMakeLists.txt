ringrun_add_fuzzer(msccl_fuzzer SEEDS configs/schedules
  SOURCES msccl_fuzzer.cpp LINKS ringrun_msccl)

if(NOT RINGRUN_BUILD_SYNTH)
  return()
endif()

ringrun_add_unit_test(schedules_test
  SOURCES msccl_test.cpp mutation_test.cpp simulator_test.cpp synthesis_test.cpp topology_test.cpp
          verifier_test.cpp
  LINKS ringrun_synthesis)

ringrun_add_fuzzer(topology_fuzzer SEEDS configs/topologies
  SOURCES topology_fuzzer.cpp LINKS ringrun_topology)

ringrun_add_pytest(synth_and_verify FILES test_modes.py SLOW)
ringrun_add_pytest(synth_predictions FILES test_predictions.py SLOW)
if(TARGET ringrun)
  ringrun_add_pytest(schedules_on_the_engine FILES test_running.py SLOW)
endif()
