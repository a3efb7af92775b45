ringrun_add_test_program(mpi_tool SOURCES tool.cpp LINKS ringrun::mpi)
ringrun_add_pytest(mpi_tools FILES test_mpi_tools.py)
