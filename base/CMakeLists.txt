ringrun_add_part(ringrun_base
  SOURCES copy.cpp descriptor_limit.cpp error.cpp mapping.cpp names.cpp text.cpp text_file.cpp
          net/address.cpp net/interfaces.cpp net/socket.cpp wait_status.cpp
  LINKS Threads::Threads fmt::fmt)
ringrun_add_part(ringrun_json SOURCES json.cpp LINKS ringrun_base nlohmann_json::nlohmann_json)
ringrun_add_part(ringrun_log SOURCES log.cpp LINKS ringrun_base spdlog::spdlog)
