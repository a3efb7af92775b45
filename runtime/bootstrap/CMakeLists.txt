ringrun_add_part(ringrun_bootstrap
  SOURCES job_key.cpp launch_info.cpp pmi_client.cpp ticket.cpp ticket_exchange.cpp
  LINKS ringrun_base OpenSSL::Crypto)
