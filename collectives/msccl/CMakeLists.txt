find_package(pugixml REQUIRED)

ringrun_add_part(ringrun_msccl
  SOURCES block_layout.cpp gpu_limits.cpp load.cpp reader.cpp thread_blocks.cpp writer.cpp
  LINKS ringrun_verifier pugixml::pugixml)
