ringrun_add_unit_test(launcher_test SOURCES hostfile_test.cpp job_test.cpp LINKS ringrun_launcher)
ringrun_add_fuzzer(hostfile_fuzzer SEEDS configs/hostfiles
  SOURCES hostfile_fuzzer.cpp LINKS ringrun_hosts)
ringrun_add_fuzzer(job_line_fuzzer SEEDS tests/launcher/job_line_seeds
  SOURCES job_line_fuzzer.cpp LINKS ringrun_job_line)
ringrun_add_fuzzer(pmi_fuzzer SEEDS tests/launcher/pmi_seeds
  SOURCES pmi_fuzzer.cpp LINKS ringrun_launcher)

ringrun_add_pytest(launch FILES test_command.py test_endings.py test_pmi.py SLOW)
ringrun_add_pytest(launch_job_scripts FILES test_job_scripts.py test_placement.py)
ringrun_add_pytest(launch_options FILES test_options.py SLOW)
ringrun_add_pytest(launch_streams FILES test_last_lines.py test_streams.py SLOW)
ringrun_add_pytest(launch_remote FILES test_remote.py)
ringrun_add_pytest(launch_records FILES test_records.py)
ringrun_add_pytest(launch_restart FILES test_restart.py SLOW)

ringrun_add_test_program(summing_rank SOURCES programs/summing_rank.c LINKS ringrun)
ringrun_add_test_program(chaos_rank SOURCES programs/chaos_rank.c LINKS ringrun)
ringrun_add_test_program(restarted_mpi SLOW SOURCES programs/restarted_mpi.c LINKS ringrun_mpi)
ringrun_add_test_program(killed_rank SOURCES programs/killed_rank.c LINKS ringrun)
ringrun_add_test_program(waiting_rank SOURCES programs/waiting_rank.c LINKS ringrun_mpi)
ringrun_add_test_program(printing_rank SOURCES programs/printing_rank.cpp)
ringrun_add_test_program(selecting_rank SOURCES programs/selecting_rank.c LINKS ringrun)
ringrun_add_test_program(deny_cross_memory SOURCES programs/deny_cross_memory.c)
ringrun_add_test_program(simulated_hosts SLOW
  SOURCES programs/simulated_hosts.cpp ${PROJECT_SOURCE_DIR}/runtime/wiring/peer_table.cpp
  LINKS ringrun_cpus ringrun_launcher)
ringrun_add_pytest(launch_tree FILES test_tree.py SLOW)
ringrun_add_test_program(gated_rank SLOW SOURCES programs/gated_rank.c LINKS ringrun)
ringrun_add_pytest(launch_outages FILES test_outages.py SLOW)
ringrun_add_pytest(launch_addresses FILES test_addresses.py test_containers.py SLOW)
ringrun_add_pytest(launch_descriptors FILES test_descriptors.py)
ringrun_add_pytest(launch_slurm FILES test_slurm.py SLOW)
ringrun_add_pytest(launch_chaos FILES test_chaos.py SLOW)
ringrun_add_pytest(launch_scale FILES test_scale.py SLOW SERIAL)
ringrun_add_pytest(launch_deadlines FILES test_deadlines.py SLOW QUIET)
