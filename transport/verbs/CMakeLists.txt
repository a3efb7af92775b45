find_path(IBVERBS_INCLUDE_DIR infiniband/verbs.h REQUIRED)
find_library(IBVERBS_LIBRARY ibverbs REQUIRED)

ringrun_add_part(ringrun_verbs
  SOURCES address.cpp device.cpp partition.cpp queue_pair.cpp standing.cpp
          survey.cpp sysfs.cpp system_api.cpp
          dispatcher.cpp endpoint.cpp geometry.cpp gpu_regions.cpp link.cpp link_access.cpp
          link_areas.cpp link_receive.cpp link_send.cpp pool.cpp registry.cpp transport.cpp
  LINKS ringrun_base ringrun_gpu ${IBVERBS_LIBRARY})
target_include_directories(ringrun_verbs SYSTEM PUBLIC ${IBVERBS_INCLUDE_DIR})
