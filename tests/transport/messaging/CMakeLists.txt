ringrun_add_unit_test(messaging_test THREADED
  SOURCES activity_test.cpp links_test.cpp tag_queue_test.cpp tagged_test.cpp
  LINKS ringrun_messaging ringrun_shm ringrun_tcp)
