ringrun_add_part(ringrun_bootstrap
  SOURCES job_key.cpp launch_info.cpp openssl.cpp pmi_client.cpp ticket.cpp ticket_exchange.cpp
  LINKS ringrun_base ${CMAKE_DL_LIBS})
# OpenSSL is loaded at run time. If the loader does not find it, it is looked for where it is now.
target_include_directories(ringrun_bootstrap SYSTEM PUBLIC ${OPENSSL_INCLUDE_DIR})
get_filename_component(openssl_folder ${OPENSSL_SSL_LIBRARY} DIRECTORY)
target_compile_definitions(ringrun_bootstrap PRIVATE RINGRUN_OPENSSL_FOLDER="${openssl_folder}")
