ringrun_add_part(ringrun_base
  SOURCES base/descriptor_limit.cpp base/error.cpp base/mapping.cpp base/names.cpp base/text.cpp
  LINKS Threads::Threads)

add_subdirectory(verbs)

ringrun_add_part(ringrun_copy SOURCES base/copy.cpp)
ringrun_add_part(ringrun_shm
  SOURCES shm/arena.cpp shm/board.cpp shm/copier.cpp shm/doorbell.cpp shm/free_ranges.cpp
          shm/heap.cpp shm/link.cpp shm/segment.cpp shm/transport.cpp
  LINKS ringrun_base ringrun_copy)
ringrun_add_part(ringrun_tcp SOURCES tcp/link.cpp tcp/transport.cpp LINKS ringrun_base)
ringrun_add_part(ringrun_messaging
  SOURCES messaging/cpu_home.cpp messaging/matcher.cpp messaging/messenger.cpp messaging/parcel.cpp
          messaging/peer.cpp messaging/stream.cpp messaging/tagged_receive.cpp
          messaging/tagged_send.cpp messaging/wait_loop.cpp
  LINKS ringrun_base ringrun_copy)
