ringrun_add_part(ringrun_base
  SOURCES copy.cpp descriptor_limit.cpp error.cpp mapping.cpp names.cpp text.cpp text_file.cpp
          net/address.cpp net/interfaces.cpp net/network_choice.cpp net/socket.cpp wait_status.cpp
          printable.cpp proc_files.cpp whole_write.cpp
  LINKS Threads::Threads fmt::fmt)
ringrun_add_part(ringrun_json SOURCES json.cpp LINKS ringrun_base nlohmann_json::nlohmann_json)
ringrun_add_part(ringrun_log SOURCES log.cpp LINKS ringrun_base spdlog::spdlog)
# A copy of its own, from the headers: spdlog's releases have the same symbols for different types,
# and a rank may have loaded another.
target_compile_options(ringrun_log PRIVATE -USPDLOG_COMPILED_LIB)
