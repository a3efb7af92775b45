ringrun_add_pytest(replace_mpi FILES test_replace_mpi.py)
ringrun_add_pytest(mpi_layers FILES test_layers.py SLOW)
ringrun_add_pytest(packaged_programs FILES test_packaged_programs.py SLOW)
