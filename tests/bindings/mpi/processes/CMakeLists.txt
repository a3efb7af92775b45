ringrun_add_test_program(mpi_worlds SLOW
  SOURCES connecting.cpp exercises.cpp main.cpp spawning.cpp LINKS ringrun::mpi)
ringrun_add_pytest(mpi_spawn FILES test_spawn.py SLOW)
ringrun_add_pytest(mpi_ports FILES test_mpi_ports.py SLOW)

ringrun_add_unit_test(worlds_test SOURCES worlds_test.cpp LINKS ringrun_launcher ringrun_worlds)
ringrun_add_fuzzer(port_name_fuzzer SEEDS tests/bindings/mpi/processes/seeds
  SOURCES port_name_fuzzer.cpp LINKS ringrun_worlds)
