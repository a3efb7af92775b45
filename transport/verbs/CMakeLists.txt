find_path(IBVERBS_INCLUDE_DIR infiniband/verbs.h REQUIRED)
find_library(IBVERBS_LIBRARY ibverbs REQUIRED)

ringrun_add_part(ringrun_verbs
  SOURCES address.cpp background.cpp device.cpp partition.cpp queue_pair.cpp standing.cpp
          survey.cpp sysfs.cpp system_api.cpp
          dispatcher.cpp geometry.cpp gpu_regions.cpp leg.cpp link.cpp link_access.cpp
          link_areas.cpp link_legs.cpp link_receive.cpp link_send.cpp mailbox.cpp offer.cpp
          pathfinder.cpp peer_paths.cpp peer_paths_choice.cpp peer_paths_notes.cpp pool.cpp
          rails.cpp registry.cpp route_maker.cpp transport.cpp
  LINKS ringrun_base ringrun_gpu ${IBVERBS_LIBRARY})
target_include_directories(ringrun_verbs SYSTEM PUBLIC ${IBVERBS_INCLUDE_DIR})
