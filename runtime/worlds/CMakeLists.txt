ringrun_add_part(ringrun_worlds
  SOURCES card.cpp contact.cpp door.cpp own_launcher.cpp porter.cpp ports.cpp
  LINKS ringrun_control ${CMAKE_DL_LIBS})
