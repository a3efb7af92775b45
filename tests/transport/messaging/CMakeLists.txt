ringrun_add_unit_test(messaging_test THREADED
  SOURCES cpu_home_test.cpp links_test.cpp tagged_test.cpp
  LINKS ringrun_messaging ringrun_shm ringrun_tcp)
