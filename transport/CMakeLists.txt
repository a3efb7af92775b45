ringrun_add_part(ringrun_base
  SOURCES base/error.cpp base/mapping.cpp base/text.cpp
  LINKS Threads::Threads)

add_subdirectory(verbs)
