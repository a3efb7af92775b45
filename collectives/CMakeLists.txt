ringrun_add_part(ringrun_journal SOURCES journal.cpp LINKS ringrun_base)
add_subdirectory(reduction)
add_subdirectory(algorithms)
add_subdirectory(verifier)
