add_subdirectory(verbs)

ringrun_add_part(ringrun_shm
  SOURCES shm/arena.cpp shm/bank_pool.cpp shm/copier.cpp shm/courier.cpp shm/doorbell.cpp
          shm/free_ranges.cpp shm/heap.cpp shm/inbox.cpp shm/inbox_reader.cpp shm/link_receive.cpp
          shm/link_send.cpp shm/meeting.cpp shm/ring_lender.cpp shm/segment.cpp shm/transport.cpp
          shm/write_off.cpp
  LINKS ringrun_base)
ringrun_add_part(ringrun_tcp SOURCES tcp/link.cpp tcp/transport.cpp LINKS ringrun_base)
ringrun_add_part(ringrun_wait_meter SOURCES messaging/wait_meter.cpp LINKS ringrun_base)
ringrun_add_part(ringrun_messaging
  SOURCES messaging/device_packer.cpp messaging/idle_stretch.cpp
          messaging/interruption.cpp messaging/link_guard.cpp
          messaging/matcher_interruptions.cpp messaging/messenger_interruptions.cpp
          messaging/tagged_interruptions.cpp
          messaging/matcher.cpp messaging/message_packer.cpp messaging/messenger.cpp
          messaging/peer.cpp messaging/stream.cpp messaging/tagged_receive.cpp
          messaging/tagged_retract.cpp messaging/tagged_send.cpp messaging/unexpected.cpp
          messaging/wait_loop.cpp
  LINKS ringrun_base ringrun_gpu ringrun_log ringrun_wait_meter)
