if(RINGRUN_BUILD_STORE)
  ringrun_add_side_program(ringrun-store
    SOURCES bench.cpp bench_job.cpp copy.cpp folders.cpp local_file.cpp local_folder.cpp ls.cpp
            measure.cpp mode.cpp rm.cpp scratch.cpp serve.cpp shared.cpp tally.cpp
    LINKS ringrun_store_server ringrun_store_client)
  set_target_properties(ringrun-store PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
