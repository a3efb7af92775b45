ringrun_add_test_program(mpi_messages
  SOURCES main.cpp backlogs.cpp buffers.cpp cancelling.cpp faults.cpp partitions.cpp requests.cpp
          transfers.cpp
  LINKS ringrun::mpi Threads::Threads)
ringrun_add_pytest(mpi_messages FILES test_mpi_messages.py)
ringrun_add_pytest(mpi_messages_at_scale FILES test_mpi_messages_at_scale.py SLOW)
